// The form for one case, as the server describes it. The state holds each field as it was typed.

import { byId, element, markFault, setOptions, setValue, whenChanged } from "./dom.js";
import { readImage } from "./image.js";
import { attempt, parseNumber } from "./numbers.js";
import { own, state, updateOwn } from "./state.js";

const setCell = (name, cell) => updateOwn({ cells: { ...own().cells, [name]: cell } });

// How each control is made and read. `awaits` is what to ask for, where an example would mislead.
const CONTROLS = {
  number: { make: () => element("input", { type: "text", autocomplete: "off" }), parse: parseNumber },
  line: { make: () => element("input", { type: "text" }) },
  date: { make: () => element("input", { type: "date" }) },
  choice: {
    make: () => element("select"),
    show: (select, cell, { choices }) => setOptions(select, [...new Set([...choices, cell, ""])].map((each) => [each, each]), cell),
  },
  text: { make: (example) => element("textarea", { className: "prose", placeholder: example }), awaits: "Type a text" },
  json: { make: () => element("textarea", { spellcheck: false }), spell: JSON.stringify, parse: parseJson },
  image: {
    make: () => element("input", { type: "file", accept: "image/png,image/jpeg,image/webp" }),
    awaits: "Choose an image",
    listen: chooseImage,
    show: showImage,
    read: (cell) => ({ value: cell.url ?? null, file: cell.name }),
  },
};

function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new RangeError("This is not JSON.");
  }
}

function cellOf(model, cells, { name, control }) {
  const { awaits, spell = String } = CONTROLS[control];
  if (Object.hasOwn(cells, name)) return cells[name];
  // The case that reasons are counted from, so that each one shown is of what the user has changed.
  const usual = Object.hasOwn(model.background, name) ? model.background[name] : model.example.inputs[0][name];
  return awaits || usual === null ? "" : spell(usual);
}

// { value, fields, file }, or in place of the value what `lacks`.
export function readRecord(model, cells) {
  const fields = model.form.map((field) => {
    const { parse, awaits, read = (text) => attempt(text, parse ?? (() => text)) } = CONTROLS[field.control];
    return { name: field.name, awaits, ...read(cellOf(model, cells, field)) };
  });
  const awaited = fields.filter(({ awaits }) => awaits);
  if (fields.some(({ fault }) => fault)) return { fields, lacks: "Mend the marked field" };
  if (awaited.length && awaited.every(({ value }) => value === null)) return { fields, lacks: awaited[0].awaits };
  return { fields, value: Object.fromEntries(fields.map(({ name, value }) => [name, value])), file: fields[0].file };
}

export function drawRecord({ model, record }) {
  whenChanged(byId("record"), [model.model, model.form], () => byId("record").replaceChildren(...model.form.map((field) => labelled(model, field))));
  model.form.forEach((field, at) => {
    const node = byId("record").children[at];
    const control = node.querySelector("input, select, textarea");
    (CONTROLS[field.control].show ?? setValue)(control, cellOf(model, own().cells, field), field);
    markFault(control, node.querySelector(".problem"), record.fields[at].fault);
  });
}

function labelled(model, { name, control }) {
  const { make, listen = (input) => setCell(name, input.value) } = CONTROLS[control];
  const input = Object.assign(make(model.example.inputs[0][name]), { ariaLabel: name });
  input.oninput = () => listen(input, name);
  return element("label", { className: control }, name, input, element("span", { className: "problem", role: "alert" }));
}

async function chooseImage(input, name) {
  const [[file], model] = [input.files, state.name];
  if (!file) return;
  const reading = { name: file.name };
  setCell(name, reading);
  const url = await readImage(file);
  if (state.name === model && own().cells[name] === reading) setCell(name, { ...reading, url });
}

function showImage(input, { url }) {
  const preview = input.parentNode.querySelector("img") ?? input.parentNode.insertBefore(element("img", { alt: "" }), input);
  preview.hidden = !url;
  if (url && preview.src !== url) preview.src = url;
}

byId("record").onsubmit = (event) => event.preventDefault();
