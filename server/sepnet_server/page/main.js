// Finds the models, asks for a key if need be, and connects the controls.

import { address, ask, rememberKey } from "./api.js";
import { byId, fillOptions } from "./dom.js";
import { copyCommand, download, explore, overlay, redraw } from "./explorer.js";

async function start() {
  const listing = await ask(address(null, "models"));
  const names = listing.models.map(({ model }) => model);
  const path = location.pathname.slice(new URL(document.baseURI).pathname.length);
  const named = decodeURIComponent(path.match(/^models\/([^/]+)/)?.[1] ?? location.hash.slice(1));
  const show = () => {
    const model = listing.models[byId("model").selectedIndex];
    document.title = `${model.model} · sepnet`;
    byId("version").textContent = `version ${model.version}`;
    return explore(model);
  };
  fillOptions(byId("model"), names, named).onchange = () => {
    if (!path.startsWith("models/")) location.hash = encodeURIComponent(byId("model").value);
    show();
  };
  byId("download").hidden = !listing.freeze;
  byId("key-form").hidden = true;
  byId("model-field").hidden = document.querySelector("main").hidden = false;
  await show();
}

addEventListener("unhandledrejection", (event) => {
  const needsKey = event.reason.status === 401;
  if (needsKey) byId("key-form").hidden = false;
  if (needsKey) byId("key").focus();
  byId("problem").textContent = needsKey ? byId("key").value && "That key was refused." : event.reason.message;
  if (event.reason.status) event.preventDefault();
});

byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  rememberKey(byId("key").value.trim());
  start();
};

// One metric cannot be both axes, so the other moves on.
for (const [own, other] of [["across", "up"], ["up", "across"]].map((ids) => ids.map(byId))) {
  own.onchange = () => {
    if (own.value === other.value) other.selectedIndex = (other.selectedIndex + 1) % other.length;
    redraw();
  };
}
for (const id of ["view", "target", "along", "record"]) byId(id).onchange = redraw;
matchMedia("(prefers-color-scheme: dark)").onchange = () => document.querySelector("main").hidden || redraw();
byId("record").onsubmit = (event) => event.preventDefault();
byId("copy").onclick = copyCommand;
byId("download").onclick = download;

byId("file").onchange = ({ target }) => overlay(target.files[0]);
byId("remove-file").onclick = () => overlay(null);
for (const type of ["dragover", "dragleave", "drop"]) {
  byId("front-card").addEventListener(type, (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", type === "dragover");
    if (type === "drop") overlay(event.dataTransfer.files[0]);
  });
}

start();
