// Building elements. Names from the user's data only ever become text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const paragraph = (className, ...children) => element("p", { className }, ...children);

export const list = (items, className = "") => element("ul", { className }, ...items.map((each) => element("li", {}, ...[each].flat())));

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function fillOptions(select, names, chosen = names[0], caption = (name) => name) {
  select.replaceChildren(...names.map((name) => new Option(caption(name), name, false, name === chosen)));
  return select;
}

export async function saveAs(name, response) {
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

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
