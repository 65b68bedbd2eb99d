// The front, as a scatter of each other axis against the first. Each mark carries its ray.

import { axis, colour, draw, plain } from "./chart.js";
import { capitalised, element } from "./dom.js";
import { amount, inPercent } from "./numbers.js";

export function drawFront(node, model, front, overlay, choose) {
  const [across, ...others] = front.axes;
  while (node.children.length > others.length) Plotly.purge(node.removeChild(node.lastChild));
  while (node.children.length < others.length) node.append(element("div", { className: "chart" }));
  return Promise.all(
    others.map(async (up, index) => {
      const [traces, layout] = scatter(model, front, overlay, [across, up]);
      const chart = await draw(node.children[index], traces, { ...layout, showlegend: index === 0 });
      chart.removeAllListeners("plotly_click");
      chart.on("plotly_click", ({ points: [{ customdata }] }) => customdata && choose(customdata));
    }),
  );
}

function scatter({ titles, units, maximized }, front, overlay, pair) {
  const valueOf = (point, name) => point.metrics[name] ?? null;
  const caption = (point) =>
    front.axes.map((name) => `${plain(capitalised(titles[name]))}: ${amount(valueOf(point, name), units[name])}`).join("<br>");
  const marks = (name, points, marker, more = {}) => ({
    name,
    x: points.map((point) => valueOf(point, pair[0])),
    y: points.map((point) => valueOf(point, pair[1])),
    customdata: points.map((point) => point.ray),
    text: points.map(caption),
    hoverinfo: "text",
    mode: "markers",
    marker,
    ...more,
  });
  const { chosen } = front;
  const [error_x, error_y] = pair.map((name) => {
    const [arrayminus, array] = [0, 1].map((end) => [Math.abs((chosen.intervals?.[name]?.[end] ?? NaN) - chosen.metrics[name])]);
    return { arrayminus, array, color: colour("text"), thickness: 1.2, width: 0 };
  });
  const ring = { size: 18, symbol: "circle-open", color: colour("text"), line: { width: 2 } };
  const traces = [
    marks("beaten by another", front.points.filter((point) => point.dominated), { size: 7, symbol: "x", color: colour("quiet") }),
    marks("a setting", front.points.filter((point) => !point.dominated), { size: 9, color: colour("accent") }),
    marks("on your file", overlay?.points ?? [], { size: 8, symbol: "diamond", color: colour("overlay") }),
    singleOptions(front, pair),
    marks("this setting", [chosen], ring, { error_x, error_y }),
  ];
  // With the chosen point's interval in view, differences that are only noise look as small as they are.
  const [xaxis, yaxis] = pair.map((name) => {
    const seen = [...front.points, ...(overlay?.points ?? []), chosen].flatMap((point) => valueOf(point, name) ?? []);
    seen.push(...(chosen.intervals?.[name] ?? []), ...Object.values(front.options ?? {}).map((metrics) => metrics[name]));
    const [low, high] = [Math.min(...seen), Math.max(...seen)];
    const room = 0.06 * (high - low || Math.abs(high) || 1);
    const title = `${capitalised(titles[name])} (${maximized.includes(name) ? "higher" : "lower"} is better)`;
    return axis(title, { range: [low - room, high + room], nticks: 6, tickformat: inPercent(units[name]) ? ".2~%" : "" });
  });
  return [traces, { xaxis, yaxis }];
}

// These marks carry no ray, so a click on one chooses nothing.
function singleOptions({ options = {} }, pair) {
  const [x, y] = pair.map((name) => Object.values(options).map((metrics) => metrics[name]));
  const marker = { size: 9, symbol: "square-open", color: colour("overlay"), line: { width: 1.5 } };
  return { name: "one option for all", x, y, text: Object.keys(options).map(plain), hoverinfo: "text", mode: "markers", marker };
}
