// Building elements. Names from the user's data only ever become text nodes.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter(Boolean);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...present(children));
  return node;
}

export const paragraph = (className, ...children) => element("p", { className }, children);

export const lead = (className, word, message) => paragraph(className, element("strong", {}, `${word}. `), message);

export const list = (items) => element("ul", {}, items.map((each) => element("li", {}, each)));

export function table(caption, headings, rows, properties = {}) {
  const row = ([first, ...cells]) => element("tr", properties, element("th", { scope: "row" }, first), cells.map((each) => element("td", {}, each)));
  return element(
    "table",
    {},
    element("caption", {}, caption),
    element("thead", {}, element("tr", {}, headings.map((each) => element("th", { scope: "col" }, each)))),
    element("tbody", {}, rows.map(row)),
  );
}

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// A node that would stay the same is left alone, and so keeps its focus and any selected text.
export function fill(node, ...children) {
  const { childNodes } = element("div", {}, children);
  const isSame = childNodes.length === node.childNodes.length && [...childNodes].every((each, at) => each.isEqualNode(node.childNodes[at]));
  if (!isSame) node.replaceChildren(...childNodes);
}

const drawnFrom = new WeakMap();

// For what is costly to draw, or holds listeners: `draw` runs only if `inputs` have changed.
export function whenChanged(node, inputs, draw) {
  const key = JSON.stringify(inputs);
  if (drawnFrom.get(node) === key) return;
  drawnFrom.set(node, key);
  draw();
}

// Setting a field's value moves its caret, even if the value is the same.
export function setValue(control, value) {
  if (control.value !== String(value)) control.value = value;
}

// `options` are pairs of a value and its caption.
export function setOptions(select, options, value) {
  whenChanged(select, options, () => select.replaceChildren(...options.map(([own, caption]) => new Option(caption, own))));
  setValue(select, value);
}

export function markFault(control, note, fault) {
  control.ariaInvalid = fault ? "true" : null;
  fill(note, fault);
}
