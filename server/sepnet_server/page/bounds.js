// Picking a ray by a stored policy or by typed bounds.
// The form shows the choice, until it is edited. It then shows a draft, and says so.

import { byId, capitalised, element, fill, markFault, setOptions, setValue, whenChanged } from "./dom.js";
import { trouble } from "./messages.js";
import { attempt, boundText, inPercent, parseBound } from "./numbers.js";
import { choose, own, updateOwn } from "./state.js";

const CONFIDENCE = "0.95";
const SIDES = { max: "at most", min: "at least" };

// The limits of a query, or of a stored policy, as [side, metric, limit].
const limitsOf = ({ max, min }) =>
  Object.entries({ max, min }).flatMap(([side, limits = []]) =>
    (Array.isArray(limits) ? limits.map((text) => text.split(/:(?=[^:]*$)/)) : Object.entries(limits)).map((pair) => [side, ...pair]),
  );

const usualSide = (model, metric) => (model.maximized.includes(metric) ? "min" : "max");

const emptyRow = (model, metric = model.familiar_axes.at(-1)) => ({ metric, side: usualSide(model, metric), text: "" });

function formOf(model, choice) {
  const reported = (name) => new Map(Object.entries(model.aliases)).get(name.trim()) ?? name.trim();
  const rows = limitsOf(choice).map(([side, name, limit = ""]) => {
    const isNumber = limit.trim() && Number.isFinite(Number(limit));
    return { metric: reported(name), side, text: isNumber ? boundText(Number(limit), model.units[reported(name)]) : limit };
  });
  const direction = ["minimize", "maximize"].find((each) => choice[each]);
  const isSure = choice.confidence?.toLowerCase() !== "none";
  return {
    rows: rows.length ? rows : [emptyRow(model)],
    goal: direction ? `${direction}:${reported(choice[direction])}` : "",
    isSure,
    confidence: (isSure && choice.confidence) || CONFIDENCE,
  };
}

export function drawBounds({ model, choice, audit }) {
  const applied = formOf(model, choice);
  const { isChecked, ...form } = own().draft ?? applied;
  const edit = (changes) => updateOwn({ draft: { ...form, ...changes } });
  const limits = form.rows.map(({ metric, text }) => attempt(text, (typed) => parseBound(typed, model.units[metric])));
  const isDraft = JSON.stringify(form) !== JSON.stringify(applied);

  const nodes = byId("bounds").children;
  while (nodes.length > form.rows.length) nodes[nodes.length - 1].remove();
  while (nodes.length < form.rows.length) byId("bounds").append(byId("bound").content.cloneNode(true));
  form.rows.forEach((row, at) => {
    const editRow = (changes) => edit({ rows: form.rows.with(at, { ...row, ...changes }) });
    drawRow(nodes[at], model, row, isChecked && limits[at].fault, editRow);
  });
  drawGoal(model, form, edit);
  byId("add-bound").onclick = () => edit({ rows: [...form.rows, emptyRow(model)] });

  const isEmpty = !form.goal && limits.every(({ value }) => value === null);
  const hasBounds = choice.ray === undefined && choice.policy === undefined;
  fill(byId("draft"), isChecked && isEmpty ? "Type a bound first." : isDraft && "Not applied yet.");
  fill(byId("unmet"), hasBounds && !isDraft && trouble(audit, model));
  byId("bounds-form").onsubmit = (event) => {
    event.preventDefault();
    if (isEmpty || limits.some(({ fault }) => fault)) edit({ isChecked: true });
    else choose(queryOf(form, limits));
  };
  drawPolicies(model, choice);
}

function drawRow(node, model, { metric, side, text }, fault, edit) {
  const [metrics, sides, field] = node.querySelectorAll("select, input");
  const names = model.metrics.includes(metric) ? model.metrics : [...model.metrics, metric];
  setOptions(metrics, names.map((name) => [name, capitalised(model.labels[name] ?? name)]), metric);
  setOptions(sides, Object.entries(SIDES), side);
  setValue(field, text);
  field.placeholder = inPercent(model.units[metric]) ? "e.g. 5%" : "any";
  fill(node.querySelector(".quiet"), model.metrics.includes(metric) && `${capitalised(model.labels[metric])}: the ${model.titles[metric]}.`);
  markFault(field, node.querySelector(".problem"), fault);
  metrics.onchange = () => edit(emptyRow(model, metrics.value));
  sides.onchange = () => edit({ side: sides.value });
  field.oninput = () => edit({ text: field.value });
}

function drawGoal(model, { goal, isSure, confidence }, edit) {
  const usual = model.metrics.map((name) => `${model.maximized.includes(name) ? "maximize" : "minimize"}:${name}`);
  const caption = (each) => {
    const name = each.slice(each.indexOf(":") + 1);
    return `${each.startsWith("max") ? "Highest" : "Lowest"} ${model.labels[name] ?? name}`;
  };
  const goals = [...new Set([...usual, goal].filter(Boolean))].map((each) => [each, caption(each)]);
  setOptions(byId("goal"), [["", "The best of the rest"], ...goals], goal);
  byId("goal").onchange = ({ target }) => edit({ goal: target.value });
  byId("confident").checked = isSure;
  byId("confident").onchange = ({ target }) => edit({ isSure: target.checked });
  fill(byId("level"), Number(confidence) ? boundText(Number(confidence), "share") : confidence);
}

function queryOf({ rows, goal, isSure, confidence }, limits) {
  const query = { max: [], min: [] };
  rows.forEach(({ metric, side }, at) => limits[at].value === null || query[side].push(`${metric}:${limits[at].value}`));
  const [, direction, name] = goal.match(/^(\w+):(.*)$/s) ?? [];
  if (direction) query[direction] = name;
  if (!isSure || confidence !== CONFIDENCE) query.confidence = isSure ? confidence : "none";
  return query;
}

function drawPolicies({ policies, labels, units, aliases }, choice) {
  const limit = ([side, name, value]) => {
    const metric = aliases[name] ?? name;
    return `${labels[metric] ?? name} ${SIDES[side]} ${boundText(value, units[metric])}`;
  };
  const policy = ([name, bounds]) => {
    const sure = bounds.confidence ? `, with ${boundText(bounds.confidence, "share")} confidence` : "";
    const button = element("button", { type: "button", value: name, onclick: () => choose({ policy: name }) }, `Policy: ${name}`);
    return element("div", { className: "policy" }, button, element("span", { className: "quiet" }, capitalised(limitsOf(bounds).map(limit).join("; ") + sure)));
  };
  whenChanged(byId("policies"), [policies, labels], () => byId("policies").replaceChildren(...Object.entries(policies).map(policy)));
  for (const button of byId("policies").querySelectorAll("button")) button.ariaPressed = button.value === choice.policy;
}
