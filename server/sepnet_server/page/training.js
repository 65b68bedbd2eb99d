// The validation hypervolume, alpha and lambda over the epochs of training.

import { axis, colour, draw, upright } from "./chart.js";
import { byId, fill } from "./dom.js";
import { figure } from "./numbers.js";

const SERIES = ["hypervolume", "alpha", "lambda"];

export function drawTraining({ model: { history, best_epoch: kept, phi } }) {
  fill(byId("training-summary"), `Epoch ${kept} of ${history.length} was kept, with alpha ${figure(phi.alpha)} and lambda ${figure(phi.lambda)}.`);
  const traces = SERIES.map((name, index) => ({
    x: history.map((epoch) => epoch.epoch),
    y: history.map((epoch) => epoch[name]),
    yaxis: `y${index + 1}`,
    mode: "lines+markers",
    marker: { size: 4 },
    line: { color: colour("accent") },
    hoverinfo: "x+y",
  }));
  draw(byId("training-chart"), traces, {
    grid: { rows: SERIES.length, columns: 1, pattern: "coupled", ygap: 0.18 },
    xaxis: axis("epoch"),
    ...Object.fromEntries(SERIES.map((name, index) => [`yaxis${index ? index + 1 : ""}`, axis(name, { nticks: 4 })])),
    shapes: [upright(kept)],
  });
}
