// The ways to pick a ray besides a click: sliders, typed bounds and stored policies.

import { byId, capitalised, element, fillOptions } from "./dom.js";
import { boundText, inPercent, numberField, parseBound, readField } from "./numbers.js";

const CONFIDENCE = 0.95;

const sliders = () => [...byId("sliders").querySelectorAll("input")];

// What more weight on each objective brings.
export const aims = ({ familiar_axes, titles, maximized }) =>
  familiar_axes.map((name) => `${maximized.includes(name) ? "higher" : "lower"} ${titles[name]}`);

export function buildSliders(model, choose) {
  const slider = (aim) => element("input", { type: "range", min: 0, max: 1, step: 0.01, ariaLabel: `Weight on a ${aim}` });
  const caption = (text) => element("span", {}, text);
  const [first, second, ...more] = aims(model);
  const rows = more.length
    ? aims(model).map((aim) => element("label", {}, caption(`Weight on a ${aim}`), slider(aim), element("output")))
    : [element("label", { className: "two" }, caption(`← ${first}`), caption(`${second} →`), slider(second))];
  byId("sliders").replaceChildren(...rows);
  byId("sliders").oninput = ({ target }) => {
    const weights = sliders().map((each) => each.valueAsNumber);
    if (weights.length === 1) return choose([1 - weights[0], weights[0]]);
    const ray = withWeight(weights, sliders().indexOf(target), target.valueAsNumber);
    moveSliders(ray);
    return choose(ray);
  };
}

export function moveSliders(ray) {
  sliders().forEach((slider, index, all) => {
    slider.value = ray[all.length === 1 ? 1 : index];
    if (slider.nextSibling) slider.nextSibling.value = `${Math.round(100 * ray[index])}%`;
  });
}

// The ray with one weight set, and the rest sharing what is left as they did before.
export function withWeight(ray, position, weight) {
  const rest = ray.reduce((sum, each, index) => sum + (index === position ? 0 : each), 0);
  const share = (each) => (rest ? each / rest : 1 / (ray.length - 1));
  return ray.map((each, index) => (index === position ? weight : (1 - weight) * share(each)));
}

// A choice's bounds, as [side, metric, limit].
const boundsOf = ({ max, min }) =>
  Object.entries({ max, min }).flatMap(([side, limits = []]) =>
    (Array.isArray(limits) ? limits.map((text) => text.split(/:(?=[^:]*$)/)) : Object.entries(limits)).map((pair) => [side, ...pair]),
  );

export function buildBounds(model, choice, select) {
  const { titles, units } = model;
  const usualSide = (name) => (model.maximized.includes(name) ? "min" : "max");
  const sides = { max: "at most", min: "at least" };
  const addRow = (side, name, limit) => {
    const metric = fillOptions(element("select", { ariaLabel: "Measure" }), model.metrics, name, (each) => titles[each]);
    const relation = fillOptions(element("select", { ariaLabel: "Side" }), Object.keys(sides), side, (each) => sides[each]);
    const field = numberField({ ariaLabel: "Bound", value: limit === undefined ? "" : boundText(Number(limit), units[name]) });
    const hint = () => (field.placeholder = inPercent(units[metric.value]) ? "e.g. 5%" : "any");
    metric.onchange = () => (relation.value = usualSide(metric.value)) && hint();
    hint();
    byId("bounds").append(element("div", { className: "row" }, element("span", {}, "Keep the"), metric, relation, field));
  };
  const addUsualRow = () => addRow(usualSide(model.familiar_axes.at(-1)), model.familiar_axes.at(-1));
  byId("bounds").replaceChildren();
  for (const bound of boundsOf(choice)) addRow(...bound);
  if (!byId("bounds").children.length) addUsualRow();
  const level = Number(choice.confidence) || CONFIDENCE;
  byId("level").textContent = boundText(level, "share");
  byId("confident").checked = choice.confidence !== "none";
  byId("add-bound").onclick = addUsualRow;
  byId("bounds-form").onsubmit = (event) => {
    event.preventDefault();
    const query = { max: [], min: [], confidence: byId("confident").checked ? level : "none" };
    for (const row of byId("bounds").children) {
      const [{ value: name }, { value: side }, field] = row.querySelectorAll("select, input");
      const limit = readField(field, (text) => parseBound(text, units[name]));
      if (limit === undefined) return field.focus();
      if (limit === null) continue;
      field.value = boundText(limit, units[name]);
      query[side].push(`${name}:${limit}`);
    }
    if (query.max.length || query.min.length) return select(query);
    byId("unmet").textContent = "Type a bound first.";
  };

  const policy = ([name, bounds]) => {
    const limits = boundsOf(bounds).map(([side, metric, limit]) => `${titles[metric]} ${sides[side]} ${boundText(limit, units[metric])}`);
    const sure = bounds.confidence ? `, with ${boundText(bounds.confidence, "share")} confidence` : "";
    const button = element("button", { type: "button", value: name, onclick: () => select({ policy: name }) }, `Policy: ${name}`);
    return element("div", { className: "policy" }, button, element("span", { className: "quiet" }, capitalised(limits.join("; ") + sure)));
  };
  byId("policies").replaceChildren(...Object.entries(model.policies).map(policy));
}

export function markPolicy({ policy }) {
  for (const button of byId("policies").querySelectorAll("button")) button.ariaPressed = button.value === policy;
}
