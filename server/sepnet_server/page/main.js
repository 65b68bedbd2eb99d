// Finds the models, asks for a key if need be, and connects the controls.

import { address, ask, forgetKey, rememberKey } from "./api.js";
import { byId, fillOptions, latestOnly } from "./dom.js";
import { answerRecord, copyCommand, currentModel, downloadAudit, downloadModel, explore, redraw, showTraffic, useFile } from "./explorer.js";
import { readPlace } from "./place.js";

const WATCH_MILLISECONDS = 5_000;

let models = [];
let isCutOff = false;

async function findModels() {
  const listing = await ask(address(null, "models"));
  ({ models } = listing);
  byId("download").hidden = !listing.freeze;
}

function show({ name, choice }, isNewEntry = false) {
  const named = models.find(({ model }) => model === name);
  const model = named ?? models[0];
  document.title = `${model.model} · sepnet`;
  byId("problem").textContent = name && !named ? `There is no model “${name}” here. This is ${model.model}.` : "";
  byId("version").textContent = `version ${model.version}`;
  fillOptions(byId("model"), models.map((each) => each.model), model.model);
  return explore(model, named || !name ? choice : null, isNewEntry);
}

async function start() {
  await findModels();
  if (new URLSearchParams(location.search).get("then") === "docs") return location.replace(address(null, "docs"));
  byId("key-form").hidden = true;
  byId("model-field").hidden = document.querySelector("main").hidden = false;
  return show(readPlace());
}

// The model may be replaced, the traffic moves on, and the server may go away and come back.
const watch = latestOnly(async () => {
  if (document.hidden || document.querySelector("main").hidden) return;
  await findModels();
  const { model, version } = currentModel();
  const isSame = models.some((each) => each.model === model && each.version === version);
  const isStale = isCutOff || !isSame;
  isCutOff = false;
  await (isStale ? show(readPlace()) : showTraffic());
});
setInterval(watch, WATCH_MILLISECONDS);
addEventListener("swapped", watch);
addEventListener("popstate", async () => {
  if (!models.length) return;
  const place = readPlace();
  await findModels(); // a link may name a model that has only just been loaded
  return show(place);
});

function askForKey(why) {
  forgetKey();
  byId("problem").textContent = why;
  byId("key-form").hidden = false;
  document.querySelector("main").hidden = true;
  byId("key").focus();
}

addEventListener("unhandledrejection", (event) => {
  const { status, message } = event.reason;
  isCutOff = true;
  if (status === 401) askForKey(byId("key").value && "That key was refused.");
  else byId("problem").textContent = message;
  if (status !== undefined) event.preventDefault();
});

byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  const key = byId("key").value.trim();
  // A browser refuses to send any other character in a header.
  if (!/^[ -~]+$/.test(key)) return askForKey("That key holds a character that cannot be sent, such as a curly quote.");
  rememberKey(key);
  isCutOff = false;
  return start();
};

byId("model").onchange = ({ target }) => show({ name: target.value, choice: null }, true);
for (const id of ["across", "up"]) byId(id).onchange = redraw;
for (const id of ["target", "along", "record"]) byId(id).onchange = answerRecord;
matchMedia("(prefers-color-scheme: dark)").onchange = () => document.querySelector("main").hidden || redraw();
byId("record").onsubmit = (event) => event.preventDefault();
byId("copy").onclick = copyCommand;
byId("download").onclick = downloadModel;
byId("audit").onclick = downloadAudit;

byId("file").onchange = ({ target }) => useFile(target.files[0]);
byId("remove-file").onclick = () => useFile(null);
for (const type of ["dragover", "dragleave", "drop"]) {
  byId("file-card").addEventListener(type, (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", type === "dragover");
    if (type === "drop") useFile(event.dataTransfer.files[0]);
  });
}

start();
