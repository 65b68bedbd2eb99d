// A form made from the model's schema, and how its record's prediction changes with the ray.

import { address, ask, shownBy } from "./api.js";
import { axis, colour, draw, plain, upright } from "./chart.js";
import { aims, withWeight } from "./controls.js";
import { byId, element, fillOptions, list, paragraph } from "./dom.js";
import { cautions, plainly } from "./evidence.js";
import { chosenImage, imageField, imageName } from "./image.js";
import { figure, numberField, parseNumber, percent, readField } from "./numbers.js";

const WEIGHTS = Array.from({ length: 21 }, (_, step) => step / 20);
const MAX_CLASSES = 6;
const REASONS = 5;
const NEGLIGIBLE = 0.002; // of what is explained
const MAX_SHOWN_CHARACTERS = 60;

const controls = () => [...byId("record").querySelectorAll("input, select, textarea")];

function field({ kind, categories }, example) {
  if (kind === "picture") return imageField(example);
  if (kind === "categorical") return fillOptions(element("select"), [...categories, ""], example);
  if (kind === "prose") return element("textarea", { value: example, className: "prose" });
  if (kind === "text") return element("input", { type: "text", value: example });
  if (kind === "boolean") return fillOptions(element("select"), ["true", "false", ""], String(example));
  if (kind === "date") return element("input", { type: "date", value: example });
  if (kind) return numberField({ value: example });
  return element("textarea", { value: JSON.stringify(example), spellcheck: false }); // a tensor
}

export function buildRecord(model) {
  const [example] = model.example.inputs;
  const labelled = (input) => element("label", {}, input.name, Object.assign(field(input, example[input.name]), { ariaLabel: input.name }));
  byId("record").replaceChildren(...model.inputs.map(labelled));
  fillOptions(byId("target"), model.targets.map((target) => target.name));
  fillOptions(byId("along"), aims(model), aims(model).at(-1));
  byId("target-field").hidden = model.targets.length === 1;
  byId("along-field").hidden = model.objectives.length === 2;
}

// Undefined while some field cannot be read.
function readRecord(model) {
  const parsers = { numeric: parseNumber, tensor: JSON.parse };
  const cells = controls().map((control, index) =>
    control.type === "file" ? chosenImage(control) : readField(control, parsers[model.inputs[index].kind ?? "tensor"] ?? (() => control.value)),
  );
  return cells.includes(undefined) ? undefined : Object.fromEntries(model.inputs.map(({ name }, index) => [name, cells[index]]));
}

// What a request from a terminal would send: the record, or the name of the chosen image.
export const requestBody = (model) => (controls()[0].type === "file" ? imageName(controls()[0]) : readRecord(model));

export function clearAnswer(...instead) {
  byId("prediction").replaceChildren(...instead);
  byId("reasons").replaceChildren();
  Plotly.purge(byId("record-chart"));
}

export async function showRecord(model, ray, isCurrent) {
  const failed = (message) => isCurrent() && clearAnswer(element("span", { className: "problem" }, message));
  const record = readRecord(model);
  if (!record) return failed("Mend the marked field to see an answer.");
  const position = byId("along").selectedIndex;
  const rays = [ray, ...WEIGHTS.map((weight) => withWeight(ray, position, weight))];
  const predict = (query, body) => ask(address(model.model, "predict", { ...query, trial: true }), JSON.stringify(body));
  const hasReasons = Object.keys(model.background).length > 0;
  const answers = await Promise.all([
    predict({}, { inputs: Array(rays.length).fill(record), rays }),
    hasReasons && predict({ reasons: REASONS }, { inputs: [record], rays: [ray] }),
  ]).catch(shownBy(({ message }) => failed(plainly(message))));
  if (!answers || !isCurrent()) return;

  const [answer, explained] = answers;
  const target = byId("target").value;
  const [now, ...along] = answer.predictions.map((prediction) => prediction[target]);
  byId("prediction").replaceChildren(`At this setting, ${target} is `, element("strong", {}, verdict(now)), ".");
  const notes = cautions(answer.warnings.map(({ message }) => ({ message })));
  byId("reasons").replaceChildren(...notes, ...(explained ? describeReasons(explained.predictions[0][target]) : []));
  drawAnswers(model, target, along, ray[position], aims(model)[position]);
}

function describeReasons({ reasons: all, explained: { measure, value, background } }) {
  const reasons = all.filter(({ effect }) => Math.abs(effect) > NEGLIGIBLE * Math.max(Math.abs(value), Math.abs(background)));
  const usual = `For a typical case, the ${measure} is ${figure(background)}.`;
  if (!reasons.length) return [paragraph("quiet", `${usual} This case is much the same. Change a field to see what moves it.`)];
  const shown = (cell) => String(cell === "" ? "empty" : (cell ?? "empty")).replace(new RegExp(`(?<=^.{${MAX_SHOWN_CHARACTERS}}).+`, "s"), "…");
  const item = ({ column, value: own, effect, background: other }) => [
    element("strong", {}, `${column}: ${shown(own)}`),
    ` (typically ${shown(other)}) ${effect > 0 ? "raises" : "lowers"} it by ${figure(Math.abs(effect))}.`,
  ];
  return [paragraph("quiet", `Why? ${usual}`), list(reasons.map(item))];
}

function drawAnswers(model, target, along, weight, aim) {
  const { kind, classes, threshold } = model.targets.find(({ name }) => name === target);
  const xaxis = axis(`Weight on a ${aim}`, { tickformat: ".0%" });
  if (kind === "decision" || kind === "options") {
    // The ray moves the decision, and leaves what is expected as it is.
    const y = along.map(({ label, deferred }) => (deferred ? "deferred" : plain(label)));
    const line = { color: colour("accent"), width: 2.5, shape: "hvh" };
    const yaxis = axis(kind === "options" ? "option" : "decision", { type: "category" });
    draw(byId("record-chart"), [{ x: WEIGHTS, y, mode: "lines", line }], { xaxis, yaxis, shapes: [upright(weight)] });
    return;
  }
  const curves = classes ? classCurves(classes, along) : [{ y: along.map(({ value }) => numbers(value)[0]) }];
  const style = curves.length === 1 ? { line: { color: colour("accent"), width: 2.5 } } : {};
  const cut = { xref: "paper", x0: 0, x1: 1, yref: "y", y0: threshold, y1: threshold };
  draw(byId("record-chart"), curves.map((curve) => ({ x: WEIGHTS, mode: "lines", ...style, ...curve })), {
    xaxis,
    yaxis: classes ? axis("probability", { range: [0, 1] }) : axis(target),
    shapes: [upright(weight), ...(classes?.length === 2 ? [upright(0, cut)] : [])],
    showlegend: Boolean(classes),
  });
}

const numbers = (value) => [value].flat(Infinity);

function verdict({ label, probabilities, deferred, expected, value, compute }) {
  if (expected) {
    const outcomes = Object.entries(expected[label]).map(([name, own]) => `${name} ${figure(own)}`);
    return `${label} (expected ${outcomes.join(", ")})`;
  }
  if (!probabilities) return numbers(value).slice(0, 8).map(figure).join(", ");
  const guess = `${label} (${percent(probabilities[label])})`;
  const work = compute === undefined ? "" : `, for ${Math.round(100 * compute)}% of the full model's work`;
  return (deferred ? `left for a person to decide, with the guess ${guess}` : guess) + work;
}

function classCurves(classes, along) {
  return (classes.length === 2 ? classes.slice(1) : classes)
    .map((name) => ({ name: plain(name), y: along.map(({ probabilities }) => probabilities[name]) }))
    .sort((one, other) => Math.max(...other.y) - Math.max(...one.y))
    .slice(0, MAX_CLASSES);
}
