// Building elements. Names from the user's data only ever become text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function fillOptions(select, names, chosen = names[0]) {
  select.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
  return select;
}

// A point's value is null on an axis that its ray leaves undefined.
export const figure = (value) =>
  value?.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 }) ?? "undefined";

export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export const rayText = (ray) => ray.map((weight) => Number(weight.toFixed(4))).join(",");

// Runs `work` one call at a time, and of the calls made meanwhile only the last.
export function latestOnly(work) {
  let running = false;
  let next = null;
  return async (...given) => {
    next = given;
    if (running) return;
    running = true;
    try {
      while (next) {
        const now = next;
        next = null;
        await work(...now);
      }
    } finally {
      running = false;
    }
  };
}
