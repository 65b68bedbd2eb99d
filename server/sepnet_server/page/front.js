// The front's card: its charts, the same settings as a table, and each option alone.

import { byId, capitalised, element, fill, setOptions, table, whenChanged } from "./dom.js";
import { drawCharts } from "./front-chart.js";
import { cautions, placeholder } from "./messages.js";
import { amount, figure, rayText } from "./numbers.js";
import { ALL_TRADED } from "./scene.js";
import { choose, updateOwn } from "./state.js";

// A point's ray keeps all its digits, or it would be another point.
const pick = (ray) => choose({ ray: ray.join(",") });

export function drawFront({ model, axes, up, front, fileFront, audit, fileAudit }) {
  const { value } = front;
  const chosen = audit.value?.chosen;
  const onFile = fileAudit.value?.chosen;
  const overlay = fileFront.value?.hypervolume === null ? null : fileFront.value; // rows without labels have no front
  const metrics = model.metrics.map((name) => [name, capitalised(model.labels[name])]);
  setOptions(byId("across"), metrics, axes[0]);
  setOptions(byId("up"), [[ALL_TRADED, "All that is traded"], ...metrics], up);
  drawCharts(byId("front-chart"), model, value, overlay, [chosen, onFile], pick);

  const marks = {
    setting: value && "a setting",
    beaten: value?.points.some((each) => each.dominated) && "beaten by another",
    chosen: value && chosen && `this setting${chosen.intervals ? `, with its ${100 * audit.value.confidence}% intervals` : ""}`,
    overlay: value && overlay && "on your file",
    "on-file": value && overlay && onFile && "this setting on your file",
    option: value?.options && "one option for all",
  };
  fill(byId("legend"), Object.entries(marks).map(([className, text]) => text && element("span", { className }, text)));
  fill(byId("front-summary"), value && `Measured on ${figure(value.rows)} cases that the model did not learn from. Pick a dot to choose it.`);
  fill(byId("front-notes"), value ? cautions(value.warnings.filter(({ code }) => code === "undefined_metric")) : placeholder(front, model));
  fill(byId("volume"), value && volume(value));

  const headings = axes.map((name) => capitalised(model.labels[name]));
  const cells = (own) => axes.map((name) => amount(own[name], model.units[name]));
  const options = Object.entries(value?.options ?? {}).map(([name, own], at) => [`${at + 1}. ${name}`, ...cells(own)]);
  fill(byId("options"), options.length > 0 && table("If every case got one option", ["Option", ...headings], options, { tabIndex: 0 }));
  const points = value?.points.filter((each) => !each.dominated) ?? [];
  whenChanged(byId("settings"), [headings, points.map((each) => [each.ray, cells(each.metrics)])], () => {
    const button = ({ ray }) => element("button", { onclick: () => pick(ray) }, rayText(ray).replaceAll(",", ", "));
    byId("settings").replaceChildren(table("", ["Weights", ...headings], points.map((each) => [button(each), ...cells(each.metrics)])));
  });
}

const volume = ({ hypervolume, estimated, reference, axes }) =>
  `Hypervolume ${estimated ? "about " : ""}${figure(hypervolume)} on ${axes.join(", ")}, ` +
  `up to the reference (${reference.map(figure).join("; ")}).`;

for (const id of ["across", "up"]) byId(id).onchange = ({ target }) => updateOwn({ [id]: target.value });
