// The case's answer at this setting, why, and how it changes with the ray. The server's `views`
// say which parts of a prediction those are.

import { axis, colour, draw, erase, plain, shortened, upright } from "./chart.js";
import { byId, capitalised, element, fill, list, paragraph, setOptions } from "./dom.js";
import { cautions, placeholder } from "./messages.js";
import { amount, inPercent } from "./numbers.js";
import { WEIGHTS } from "./scene.js";
import { aims } from "./sliders.js";
import { updateOwn } from "./state.js";

const MAX_CURVES = 6;
const MAX_NUMBERS = 8;

const valueAt = (prediction, path) => path.reduce((part, key) => part?.[key ?? prediction.label], prediction);

export function drawAnswer({ model, record, target, along, ray, audit, answers, explained }) {
  setOptions(byId("target"), Object.keys(model.views).map((name) => [name, name]), target);
  setOptions(byId("along"), aims(model).map((aim, at) => [at, capitalised(aim)]), along);
  byId("target-field").hidden = model.targets.length === 1;
  byId("along-field").hidden = model.objectives.length === 2;
  if (!answers.value) {
    fill(byId("prediction"), record.lacks ? paragraph("quiet", `${record.lacks} to see an answer.`) : placeholder(ray ? answers : audit, model));
    fill(byId("reasons"));
    return erase(byId("record-chart"));
  }
  const { facts, curve } = model.views[target];
  const [now, ...others] = answers.value.predictions.map((each) => each[target]);
  const why = explained.value?.predictions[0][target].explained;
  fill(byId("prediction"), element("dl", {}, facts.map((fact) => describeFact(fact, { ...now, explained: why }))));
  fill(byId("reasons"), cautions(answers.value.warnings.map(({ message }) => ({ message }))), why ? sentences(why.text) : placeholder(explained, model));
  drawCurve(curve, others, ray[along], aims(model)[along]);
}

function describeFact({ label, path, unit }, prediction) {
  const value = valueAt(prediction, path);
  const spelt = (each) => (typeof each === "number" ? amount(each, unit) : ({ boolean: each ? "yes" : "no" }[typeof each] ?? each));
  const isOutside = unit === "share" && (value < 0 || value > 1); // no chance would change the decision
  const text = [value].flat(Infinity).slice(0, MAX_NUMBERS).map(spelt).join(", ");
  return value !== undefined && !isOutside && element("div", {}, element("dt", {}, label), element("dd", {}, text));
}

// Each line is a sentence, or an item of a list.
const sentences = (text) =>
  text.split(/\n(?!- )/).map((block) => {
    const [line, ...items] = block.split("\n- ");
    return [paragraph("", line), items.length > 0 && list(items)];
  });

function drawCurve({ label, path, unit, cut_off, unless }, predictions, weight, aim) {
  const values = predictions.map((each) => (unless && valueAt(each, unless.path) ? unless.label : [valueAt(each, path)].flat(Infinity)[0]));
  const isText = typeof values[0] === "string";
  const line = { color: colour("accent"), width: 2.5, shape: isText ? "hvh" : "linear" };
  const curves = typeof values[0] === "object" ? highest(values) : [{ y: isText ? values.map(plain) : values, line }];
  const ticks = isText ? { type: "category", tickvals: values.map(plain), ticktext: values.map((each) => plain(shortened(each))) } : { type: "linear" };
  const scale = inPercent(unit) ? { range: [0, 1], tickformat: ".0%" } : ticks;
  const cut = cut_off === undefined ? [] : [upright(0, { xref: "paper", x0: 0, x1: 1, yref: "y", y0: cut_off, y1: cut_off })];
  draw(byId("record-chart"), curves.map((each) => ({ x: WEIGHTS, mode: "lines", ...each })), {
    xaxis: axis(`Weight on a\n${aim}`, { tickformat: ".0%" }),
    yaxis: axis(label, scale),
    shapes: [upright(weight), ...cut],
    showlegend: curves.length > 1,
  });
}

const highest = (values) =>
  Object.keys(values[0])
    .map((name) => ({ name: plain(name), y: values.map((each) => each[name]) }))
    .sort((one, other) => Math.max(...other.y) - Math.max(...one.y))
    .slice(0, MAX_CURVES);

byId("target").onchange = ({ target }) => updateOwn({ target: target.value });
byId("along").onchange = ({ target }) => updateOwn({ along: Number(target.value) });
