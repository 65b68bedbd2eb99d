// The server's refusals and warnings, for someone who has no terminal.

import { lead, paragraph } from "./dom.js";
import { boundText, figure } from "./numbers.js";

const STORED = "These figures were stored with the model, for the nearest setting.";

// Without what only a programmer could act on.
const plainly = (message, source) =>
  message
    .replace(/\bthe (request )?body\b/gi, source ? `the file ${source}` : "the case")
    .replace(/^In row 0, /, "")
    .replace(/ Choose from .*/, "")
    .replace(/; see --[\w-]+/g, "")
    .split(/(?<=\.) (?=[A-Z])/)
    .filter((sentence, index) => index === 0 || !/ --\w|[`{]/.test(sentence))
    .join(" ")
    .replace(/[,;]? (or )?[^,;.]* --\w.*$/, ".")
    .replace(/^./, (first) => first.toUpperCase());

function whyUnmet({ code, nearest, at_fault, group, column, rows, rows_needed }, { labels, units }) {
  const values = at_fault.map((name) => `${boundText(nearest[name], units[name])} for the ${labels[name]}`);
  const cause = code === "too_few_rows" ? "There are too few cases to be that sure of it" : "No setting meets that";
  const whose = group === undefined ? "There are" : `Where ${column} is “${group}” there are`;
  const need = rows_needed ? ` ${whose} ${figure(rows)}, and it would take about ${figure(rows_needed)}.` : "";
  return `${cause}.${need} The nearest is ${values.join(" and ")}.`;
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
