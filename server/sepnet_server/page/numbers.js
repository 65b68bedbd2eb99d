// Numbers as people read and type them. A field of type "number" would read 37,5 as 375.

import { element } from "./dom.js";

const SHARES = ["share", "gap", "work"];

export const inPercent = (unit) => SHARES.includes(unit);

// A point's value is null on an axis that its ray leaves undefined.
export const figure = (value) =>
  value?.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 }) ?? "undefined";

export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export const amount = (value, unit) => (inPercent(unit) && value !== null ? percent(value) : figure(value));

export const rayText = (ray) => ray.map((weight) => Number(weight.toFixed(4))).join(",");

// A bound as it would be typed, without the digits that multiplying makes up.
export const boundText = (value, unit) => (inPercent(unit) ? `${Number((100 * value).toPrecision(12))}%` : String(value));

export function parseNumber(text, example = "37.5") {
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    throw new RangeError(`Write ${text.replace(",", "")} or ${text.replace(",", ".")}.`);
  }
  const isGrouped = /^[-+]?\d{1,3}(,\d{3})+(\.\d*)?$/.test(text) && !/^[-+]?0/.test(text);
  const plain = isGrouped ? text.replaceAll(",", "") : text.replace(",", ".");
  if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(plain) || !Number.isFinite(Number(plain))) {
    throw new RangeError(`Write one number, such as ${example}.`);
  }
  return Number(plain);
}

export function parseBound(text, unit) {
  const isFraction = inPercent(unit) || unit === "ratio";
  const digits = isFraction ? text.replace(/\s*(%|pp|(percentage )?points?|per ?cent)$/i, "") : text;
  const isPercentage = digits !== text;
  const typed = parseNumber(digits, inPercent(unit) ? "5%" : "0.8, without a unit");
  const value = isPercentage ? Number((typed / 100).toPrecision(12)) : typed;
  if (isFraction && !isPercentage && value >= 1 && value <= 100) {
    throw new RangeError(`Write ${typed}% or ${Number((typed / 100).toPrecision(12))}.`);
  }
  if (isFraction && (value < 0 || value > 1)) throw new RangeError("This runs from 0% to 100%.");
  return value;
}

export const numberField = (properties) => element("input", { type: "text", autocomplete: "off", ...properties });

// What `parse` makes of a field: null if it is empty, or undefined, with the reason beside it.
export function readField(input, parse) {
  const text = input.value.trim();
  input.ariaInvalid = null;
  input.parentNode.querySelector(".problem")?.remove();
  try {
    if (input.validity.badInput) throw new RangeError("This is not complete.");
    return text === "" ? null : parse(text);
  } catch (fault) {
    input.ariaInvalid = "true";
    input.after(element("span", { className: "problem", role: "alert" }, fault.message));
    return undefined;
  }
}
