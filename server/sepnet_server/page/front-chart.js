// The front, as a scatter of each other axis against the first.

import { axis, colour, draw, plain, shortened } from "./chart.js";
import { capitalised, element } from "./dom.js";
import { amount, inPercent } from "./numbers.js";

// Fixed, so that no mark moves when another is chosen.
const MARGIN = { l: 84, r: 14, t: 14, b: 66, autoexpand: false };
const MAX_NAMED = 3; // options
const REACH = 30; // pixels
const canHover = matchMedia("(hover: hover)");

export function drawCharts(node, model, front, overlay, [chosen, onFile], pick) {
  const [across, ...others] = front?.axes ?? [];
  while (node.children.length > others.length) Plotly.purge(node.removeChild(node.lastChild));
  while (node.children.length < others.length) node.append(element("div", { className: "chart" }));
  others.forEach((up, index) => {
    const [chart, pair] = [node.children[index], [across, up]];
    const ranges = pair.map((name) => rangeOf(name, front, overlay, chosen));
    const [xaxis, yaxis] = pair.map((name, at) => axisOf(model, name, ranges[at]));
    draw(chart, traces(model, front, overlay, chosen, overlay && onFile, pair), { xaxis, yaxis, margin: MARGIN, hovermode: canHover.matches && "closest" });
    // Plotly's own click takes the mark whose label shows, which after a tap is the last one's.
    chart.onclick = (event) => {
      const point = nearest(event, chart.getBoundingClientRect(), front.points, pair, ranges);
      if (point) pick(point.ray);
    };
  });
}

// With every point's interval in view, differences that are only noise look as small as they are.
function rangeOf(name, front, overlay, chosen) {
  const known = [...front.points, ...(overlay?.points ?? [])].flatMap((point) => [point.metrics[name], ...(point.intervals?.[name] ?? [])]);
  const seen = [...known, ...Object.values(front.options ?? {}).map((metrics) => metrics[name])].filter(Number.isFinite);
  const [low, high] = seen.length ? [Math.min(...seen), Math.max(...seen)] : [0, 1];
  const room = 0.08 * (high - low || Math.abs(high) || 1);
  const own = chosen?.metrics[name] ?? low;
  return [own < low - room ? own - room : low - room, own > high + room ? own + room : high + room];
}

function axisOf({ labels, units, maximized }, name, range) {
  const title = `${capitalised(labels[name])}\n(${maximized.includes(name) ? "higher" : "lower"} is better)`;
  return axis(title, { range, nticks: 6, automargin: false, tickformat: inPercent(units[name]) ? ".2~%" : "" });
}

function nearest({ clientX, clientY }, box, points, pair, ranges) {
  const distance = ({ metrics }) => {
    const [across, up] = pair.map((name, at) => (metrics[name] - ranges[at][0]) / (ranges[at][1] - ranges[at][0]));
    const x = box.left + MARGIN.l + across * (box.width - MARGIN.l - MARGIN.r);
    const y = box.bottom - MARGIN.b - up * (box.height - MARGIN.t - MARGIN.b);
    return Math.hypot(x - clientX, y - clientY);
  };
  const near = points.filter((point) => distance(point) < REACH);
  return near.sort((one, other) => distance(one) - distance(other) || one.dominated - other.dominated)[0];
}

function traces({ labels, units }, front, overlay, chosen, onFile, pair) {
  const caption = ({ metrics }) => front.axes.map((name) => `${plain(capitalised(labels[name]))}: ${amount(metrics[name], units[name])}`).join("<br>");
  const marks = (name, points, marker, more = {}) => {
    const [x, y] = pair.map((axisName) => points.map((point) => point.metrics[axisName] ?? null));
    return { name, x, y, text: points.map(caption), hoverinfo: "text", mode: "markers", marker, ...more };
  };
  const [error_x, error_y] = pair.map((name) => {
    const [arrayminus, array] = [0, 1].map((end) => [Math.abs(chosen?.intervals?.[name]?.[end] - chosen?.metrics[name])]);
    return { arrayminus, array, color: colour("text"), thickness: 1.2, width: 0 };
  });
  // Only what can be chosen has a tooltip, so that nothing hides a setting at the same place.
  const inert = { hoverinfo: "skip" };
  const options = Object.entries(front.options ?? {});
  const across = options.map(([, metrics]) => metrics[pair[0]]);
  const names = {
    mode: "markers+text",
    // The table of options has each one's number, for where names would run into each other.
    text: options.map(([name], at) => (options.length > MAX_NAMED ? at + 1 : plain(shortened(name)))),
    textposition: across.map((each) => (2 * each > Math.min(...across) + Math.max(...across) ? "middle left" : "middle right")),
    textfont: { color: colour("overlay") },
  };
  return [
    marks("option", options.map(([, metrics]) => ({ metrics })), { size: 15, symbol: "square-open", color: colour("overlay") }, { ...inert, ...names }),
    marks("overlay", overlay?.points ?? [], { size: 8, symbol: "diamond", color: colour("overlay") }, inert),
    marks("beaten", front.points.filter((point) => point.dominated), { size: 7, symbol: "x", color: colour("quiet") }),
    marks("setting", front.points.filter((point) => !point.dominated), { size: 9, color: colour("accent") }),
    marks("on file", onFile ? [onFile] : [], { size: 18, symbol: "circle-open", color: colour("overlay"), line: { width: 2 } }, inert),
    marks("chosen", chosen ? [chosen] : [], { size: 18, symbol: "circle-open", color: colour("text"), line: { width: 2 } }, { ...inert, error_x, error_y }),
  ];
}
