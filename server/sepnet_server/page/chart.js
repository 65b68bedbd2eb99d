// What all the charts share: the page's colours, and text that Plotly will not read as markup.

import { whenChanged } from "./dom.js";

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// The start and the end of a long name, either of which may tell it from the others.
export const shortened = (name) => (name.length > 20 ? `${name.slice(0, 7)}…${name.slice(-12)}` : name);

// Plotly wraps no text.
const wrapped = (text) => (text.match(/\S.{0,37}(?=\s|$)|\S{38}/g) ?? []).map(plain).join("<br>");

export const axis = (title, more = {}) => ({
  title: { text: wrapped(title), standoff: 8, font: { size: 12 } },
  gridcolor: colour("line"),
  zeroline: false,
  automargin: true,
  fixedrange: true,
  ...more,
});

export const upright = (x, more = {}) => ({
  type: "line",
  x0: x,
  x1: x,
  yref: "paper",
  y0: 0,
  y1: 1,
  line: { color: colour("quiet"), width: 1, dash: "dot" },
  ...more,
});

export function draw(node, traces, layout) {
  const shared = {
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: "system-ui, sans-serif", size: 12, color: colour("quiet") },
    margin: { l: 10, r: 10, t: 10, b: 10 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("text") } },
    hovermode: "closest",
    dragmode: false,
    showlegend: false,
  };
  const whole = { ...shared, ...layout };
  whenChanged(node, [traces, whole], () => Plotly.react(node, traces, whole, { displayModeBar: false, responsive: true }));
}

export const erase = (node) => whenChanged(node, null, () => Plotly.purge(node));
