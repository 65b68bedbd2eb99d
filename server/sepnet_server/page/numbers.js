// Numbers as people read and type them. A field of type "number" would read 37,5 as 375.

const SHARES = ["share", "gap", "work"];

export const inPercent = (unit) => SHARES.includes(unit);

// A metric may be undefined at some rays.
export function figure(value) {
  if (!Number.isFinite(value)) return "undefined";
  return value.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
}

export const percent = (share) => (Number.isFinite(share) ? `${(100 * share).toFixed(1)}%` : "undefined");

export const amount = (value, unit) => (inPercent(unit) ? percent(value) : figure(value));

// The weights of a ray that is written as plain numbers, and otherwise null.
export function parseRay(text, objectives) {
  const weights = text?.split(",").map((each) => (/^\d*\.?\d+(e-?\d+)?$/.test(each) ? Number(each) : NaN)) ?? [];
  const total = weights.reduce((sum, each) => sum + each, 0);
  return weights.length === objectives && total > 0 && total < Infinity ? weights.map((each) => each / total) : null;
}

// The ray with one weight set, and the rest sharing what is left as they did before.
export function withWeight(ray, position, weight) {
  const rest = ray.reduce((sum, each, index) => sum + (index === position ? 0 : each), 0);
  const share = (each) => (rest ? each / rest : 1 / (ray.length - 1));
  return ray.map((each, index) => (index === position ? weight : (1 - weight) * share(each)));
}

export const rayText = (ray) => ray.map((weight) => Number(weight.toFixed(4))).join(",");

// A bound as it would be typed, without the digits that multiplying makes up.
export const boundText = (value, unit) => (inPercent(unit) ? `${Number((100 * value).toPrecision(12))}%` : String(value));

export function parseNumber(typed, example = "37.5") {
  const text = typed.replace(/(?<=\d)\s(?=\d{3}\b)/g, "");
  // A mark before three digits may group thousands. A point is taken for a decimal, but for .000.
  if (/^[-+]?[1-9]\d{0,2}(,\d{3}|\.000)$/.test(text)) {
    const [whole, decimal] = [text.replace(/[,.]/, ""), Number(text.replace(",", "."))];
    throw new RangeError(`Write ${whole}, without the mark.${text.endsWith(",000") ? "" : ` For a decimal, write ${decimal}.`}`);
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
    throw new RangeError(value === 1 ? "Write 1% or 100%." : `Write ${typed}% or ${Number((typed / 100).toPrecision(12))}.`);
  }
  if (isFraction && (value < 0 || value > 1)) throw new RangeError("This runs from 0% to 100%.");
  return value;
}

// What `parse` makes of a field's text: { value }, which is null if it is empty, or { fault }.
export function attempt(text, parse) {
  try {
    return { value: text.trim() === "" ? null : parse(text.trim()) };
  } catch (fault) {
    if (!(fault instanceof RangeError)) throw fault;
    return { fault: fault.message };
  }
}
