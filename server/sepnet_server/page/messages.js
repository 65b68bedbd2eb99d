// The server's refusals and warnings, for someone who has no terminal.

import { lead, paragraph } from "./dom.js";
import { boundText, figure } from "./numbers.js";

const STORED = "These figures were stored with the model, for the nearest setting.";

// Without what only a programmer could act on.
function plainly(message, source) {
  const subject = source ? `the file ${source}` : "the case";
  const text = source && /\\x[0-9a-f]{2}|%PDF/.test(message) ? `${subject} is no table of cases.` : message;
  return text
    .replace(/\bthe (request )?body\b/gi, subject)
    .replace(/^In row 0, /, "")
    .replace(/^Row 0 /, "This ")
    .replace("With a confidence of none", "Without the box for being sure")
    .replace(/ Choose from .*/, "")
    .replace(/; see --[\w-]+/g, "")
    .split(/(?<=\.) (?=[A-Z])/)
    .filter((sentence, index) => index === 0 || !/ --\w|[`{]/.test(sentence))
    .join(" ")
    .replace(/[,;]? (or )?[^,;.]* --\w.*$/, ".")
    .replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()); // but a metric's name stays
}

function whyUnmet({ message, code, nearest, at_fault, group, column, rows, rows_needed }, { labels, units }) {
  const values = at_fault.map((name) => `${boundText(nearest[name], units[name])} for the ${labels[name]}`);
  const isSure = message.includes("with confidence");
  const unmet = isSure ? "No setting can be shown to meet that on new cases" : "No setting meets that";
  const cause = code === "too_few_rows" ? "There are too few cases to be that sure of it" : unmet;
  const whose = group === undefined ? "There are" : `Where ${column} is “${group}” there are`;
  const need = rows_needed ? ` ${whose} ${figure(rows)}, and it would take about ${figure(rows_needed)}.` : "";
  return `${cause}.${need} The nearest ${isSure ? "bound that can be shown " : ""}is ${values.join(" and ")}.`;
}

// Why a remote has no value, if it was refused.
export function trouble({ refusal, isWaiting }, model, source) {
  if (!refusal) return "";
  if (isWaiting) return `${refusal.status === 409 ? "The model has been replaced." : plainly(refusal.message)} Trying again…`;
  const isUnmet = refusal.at_fault?.length && refusal.at_fault.every((name) => name in (refusal.nearest ?? {}));
  return isUnmet ? whyUnmet(refusal, model) : plainly(refusal.message, source);
}

// What stands in the place of a remote's value until there is one.
export function placeholder(answer, model, source) {
  if (answer.refusal) return paragraph("problem", trouble(answer, model, source));
  return answer.isWaiting && paragraph("quiet working", source ? `Scoring ${source}…` : "Working…");
}

export const cautions = (warnings, source) =>
  warnings.map(({ code, message, rows }) => {
    const count = rows?.length > 1 ? ` (${figure(rows.length)} cases)` : "";
    return lead("unproven", "Note", code === "stored_front" ? STORED : plainly(message, source) + count);
  });
