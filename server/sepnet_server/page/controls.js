// The ways to pick a ray besides a click: sliders, typed bounds and stored policies.

import { byId, element, fillOptions } from "./dom.js";

export const CONFIDENCE = 0.95;

const sliders = () => [...byId("sliders").querySelectorAll("input")];

export function buildSliders(objectives, choose) {
  const slider = (name) => element("input", { type: "range", min: 0, max: 1, step: 0.01, ariaLabel: `Weight on ${name}` });
  const caption = (text) => element("span", {}, text);
  const [first, second] = objectives;
  const rows =
    objectives.length === 2
      ? [element("label", { className: "two" }, caption(`← better ${first}`), caption(`better ${second} →`), slider(second))]
      : objectives.map((name) => element("label", {}, caption(name), slider(name), element("output")));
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
    if (slider.nextSibling) slider.nextSibling.value = ray[index].toFixed(2);
  });
}

// The ray with one weight set, and the rest sharing what is left as they did before.
export function withWeight(ray, position, weight) {
  const rest = ray.reduce((sum, each, index) => sum + (index === position ? 0 : each), 0);
  const share = (each) => (rest ? each / rest : 1 / (ray.length - 1));
  return ray.map((each, index) => (index === position ? weight : (1 - weight) * share(each)));
}

export function buildBounds(model, select) {
  const isMaximized = (metric) => model.maximized.includes(metric);
  const addRow = () => {
    const metric = fillOptions(element("select", { ariaLabel: "Metric" }), model.metrics, model.axes.at(-1));
    const side = element("span");
    metric.onchange = () => (side.textContent = isMaximized(metric.value) ? "at least" : "at most");
    metric.onchange();
    const limit = element("input", { type: "number", step: "any", placeholder: "any", ariaLabel: "Bound" });
    byId("bounds").append(element("div", { className: "row" }, element("span", {}, "Keep"), metric, side, limit));
  };
  byId("bounds").replaceChildren();
  addRow();
  byId("add-bound").onclick = addRow;
  byId("bounds-form").onsubmit = (event) => {
    event.preventDefault();
    const query = { max: [], min: [], confidence: byId("confident").checked ? CONFIDENCE : null };
    for (const row of byId("bounds").children) {
      const [metric, limit] = ["select", "input"].map((tag) => row.querySelector(tag).value);
      if (limit) query[isMaximized(metric) ? "min" : "max"].push(`${metric}:${limit}`);
    }
    select(query);
  };
  const policy = (name) => element("button", { type: "button", onclick: () => select({ policy: name }) }, `Policy: ${name}`);
  byId("policies").replaceChildren(...Object.keys(model.policies).map(policy));
}
