// An audit's sentences and tables. The server words them, so the page and the audit say the same.

import { capitalised, element, list, paragraph } from "./dom.js";
import { amount, boundText, figure, percent } from "./numbers.js";

const STATUS = { holds: "Holds", unproven: "Unproven", broken: "Broken" };

const lead = (className, word, message) => paragraph(className, element("strong", {}, `${word}. `), message);

// A server's message, without what only a programmer could act on.
export const plainly = (message, source = "your file") =>
  capitalised(
    message
      .replaceAll("the request body", source)
      .replace(/^In row 0, /, "")
      .replace(/ Choose from .*/, "")
      .replace(/; see --[\w-]+/g, "")
      .split(/(?<=\.) (?=[A-Z])/)
      .filter((sentence, index) => index === 0 || !/ --\w|`/.test(sentence))
      .join(" ")
      .replace(/[,;]? (or )?[^,;.]* --\w.*$/, "."),
  );

export function whyUnmet({ message, code, nearest, at_fault, group, column, rows, rows_needed }, model) {
  if (!nearest) return plainly(message);
  const values = at_fault.map((name) => `${boundText(nearest[name], model.units[name])} for the ${model.titles[name]}`);
  const cause = code === "too_few_rows" ? "There are too few cases to be that sure of it" : "No setting meets that";
  const whose = group === undefined ? "There are" : `Where ${column} is “${group}” there are`;
  const need = rows_needed ? ` ${whose} ${figure(rows)}, and it would take about ${figure(rows_needed)}.` : "";
  return `${cause}.${need} The nearest is ${values.join(" and ")}.`;
}

export const verdicts = (audit) => audit.verdicts.map(({ status, message }) => lead(status, STATUS[status], message));

export const cautions = (warnings, source) =>
  warnings.map(({ message, rows }) => {
    const count = rows?.length > 1 ? ` (${figure(rows.length)} cases)` : "";
    return lead("unproven", "Note", plainly(message, source) + count);
  });

export function describeChoice(audit) {
  const { message, changes } = audit.comparison;
  const stored = "These figures were stored with the model, for the nearest setting.";
  return [
    list(audit.gives),
    ...verdicts(audit),
    paragraph("quiet", message),
    ...changes.map((change) => (change.is_gain ? lead("gain", "Gain", change.message) : lead("cost", "Cost", change.message))),
    ...cautions(audit.warnings.map((each) => (each.code === "stored_front" ? { message: stored } : each))),
  ];
}

export const pointTables = (point) => [...shareTables(point), ...point.groups.map(groupTable)];

const row = (title, cells) => element("tr", {}, element("th", { scope: "row" }, title), ...cells.map((each) => element("td", {}, ...[each].flat())));

function shareTables({ shares }) {
  if (!shares) return [];
  const used = Object.entries(shares).filter(([, share]) => share).sort(([, one], [, other]) => other - one);
  const rows = used.map(([option, share]) => row(option, [percent(share)]));
  return [element("table", {}, element("caption", {}, "Each option's share of the cases"), element("tbody", {}, ...rows))];
}

function groupTable({ target, column, label, rates, ratios, intervals }) {
  const titles = {
    selection_rate: `Given “${label}”`,
    true_positive_rate: `True “${label}” found`,
    false_positive_rate: "Others wrongly given it",
    deferral_rate: "Passed to a person",
    mean_prediction: "Average prediction",
    mean_label: "True average",
  };
  const names = Object.keys(titles).filter((name) => Object.values(rates).some((own) => name in own));
  const text = (value) => amount(value, label === undefined ? null : "share");
  const cell = (group, name) => {
    const ends = intervals?.[group][name];
    return name in rates[group] ? [text(rates[group][name]), element("small", {}, ends?.map(text).join(" to ") ?? "")] : "";
  };
  const headings = [column, "Cases", ...names.map((name) => titles[name])];
  const rows = Object.entries(rates).map(([group, own]) => row(group, [figure(own.rows), ...names.map((name) => cell(group, name))]));
  return element(
    "table",
    {},
    element("caption", {}, `${target}, by ${column}`),
    element("thead", {}, element("tr", {}, ...headings.map((heading) => element("th", { scope: "col" }, heading)))),
    element("tbody", {}, ...rows),
    element("tfoot", {}, label === undefined ? "" : row("Lowest ÷ highest", ["", ...names.map((name) => ratios[name]?.toFixed(2) ?? "")])),
  );
}

export function describeDrift({ rows, columns, warnings }) {
  if (!rows) return [paragraph("quiet", "This version has decided no cases yet.")];
  const moved = columns.filter(({ drifted }) => drifted);
  const cases = `the latest ${figure(rows)} cases`;
  const item = ({ name, role, message }) => [element("strong", {}, `${name}${role === "output" ? " (an answer)" : ""}: `), message];
  return [
    moved.length
      ? lead("broken", "Yes", `These differ in ${cases}, so the figures on this page may no longer hold:`)
      : lead("holds", "No", `Nothing has clearly changed in ${cases}.`),
    list(moved.map(item)),
    ...cautions(warnings),
  ];
}
