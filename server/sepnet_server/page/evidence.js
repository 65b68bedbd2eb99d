// An audit's sentences and tables. The server words them, so the page and the audit say the same.

import { capitalised, element, lead, paragraph, table } from "./dom.js";
import { amount, figure, percent } from "./numbers.js";

// The worst of the verdicts, or nothing if there is no bound.
export const overall = ({ verdicts }) => ["broken", "unproven", "holds"].find((status) => verdicts.some((each) => each.status === status));

export const verdicts = (audit) =>
  audit.verdicts.map(({ status, message }, at) => [lead(status, capitalised(status), message), paragraph("quiet", audit.prices[at].message)]);

export function comparison({ comparison: { message, changes }, impacts }) {
  const change = (each) => {
    if (each.levels_down) return lead("unproven", "Levelling down", each.message);
    return each.is_gain ? lead("gain", "Gain", each.message) : lead("cost", "Cost", each.message);
  };
  return [paragraph("quiet", message), changes.map(change), impacts.map((each) => paragraph("", each.who_pays))];
}

export const pointTables = (point) => [shareTable(point), ...point.groups.map(groupTable)].filter(Boolean);

function shareTable({ shares }) {
  const used = Object.entries(shares ?? {}).filter(([, share]) => share).sort(([, one], [, other]) => other - one);
  return shares && table("Where the cases go", ["Option", "Share"], used.map(([option, share]) => [option, percent(share)]));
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
  const cell = (group, name) => name in rates[group] && [text(rates[group][name]), element("small", {}, intervals?.[group][name]?.map(text).join(" to "))];
  const rows = Object.entries(rates).map(([group, own]) => [group, figure(own.rows), ...names.map((name) => cell(group, name))]);
  if (label !== undefined) rows.push(["Lowest ÷ highest", "", ...names.map((name) => ratios[name]?.toFixed(2))]);
  return table(`${target}, by ${column}`, [column, "Cases", ...names.map((name) => titles[name])], rows);
}
