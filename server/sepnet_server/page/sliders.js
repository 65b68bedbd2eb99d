// Picking a ray by hand.

import { byId, capitalised, element, fill, setValue, whenChanged } from "./dom.js";
import { rayText, withWeight } from "./numbers.js";
import { choose } from "./state.js";

const sliders = () => [...byId("sliders").querySelectorAll("input")];

// What more weight on each objective brings.
export const aims = ({ familiar_axes, labels, maximized }) =>
  familiar_axes.map((name) => `${maximized.includes(name) ? "higher" : "lower"} ${labels[name]}`);

export function drawSliders({ model, ray }) {
  whenChanged(byId("sliders"), aims(model), () => byId("sliders").replaceChildren(...rows(aims(model))));
  byId("sliders").classList.toggle("unset", !ray);
  sliders().forEach((slider, index, all) => {
    const weight = ray?.[all.length === 1 ? 1 : index];
    setValue(slider, ray ? Number(weight.toFixed(2)) : 0.5); // from where either end can be chosen
    if (slider.nextSibling) fill(slider.nextSibling, ray && `${Math.round(100 * weight)}%`);
  });
}

function rows(names) {
  const slider = (aim) => element("input", { type: "range", min: 0, max: 1, step: 0.01, ariaLabel: `Weight on a ${aim}` });
  const caption = (text) => element("span", {}, text);
  if (names.length > 2) return names.map((aim) => element("label", {}, caption(capitalised(aim)), slider(aim), element("output")));
  const [first, second] = names.map(capitalised);
  return [element("label", { className: "two" }, caption(`← ${first}`), caption(`${second} →`), slider(names[1]))];
}

byId("sliders").oninput = ({ target }) => {
  const weights = sliders().map((each) => each.valueAsNumber);
  const ray = weights.length === 1 ? [1 - weights[0], weights[0]] : withWeight(weights, sliders().indexOf(target), target.valueAsNumber);
  choose({ ray: rayText(ray) }, "sliding");
};
