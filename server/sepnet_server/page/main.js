// Draws every part of the page from one scene, whenever the state or an answer changes.

import { drawAnswer } from "./answer.js";
import { address, rememberKey } from "./api.js";
import { drawBounds } from "./bounds.js";
import { byId, fill, setOptions } from "./dom.js";
import { drawDownloads } from "./downloads.js";
import { drawFile } from "./file.js";
import { drawFront } from "./front.js";
import { trouble } from "./messages.js";
import { readPlace, writePlace } from "./place.js";
import { drawRecord } from "./record.js";
import { currentScene } from "./scene.js";
import { drawSetting } from "./setting.js";
import { drawSliders } from "./sliders.js";
import { chooseModel, goTo, onChange, state, update } from "./state.js";
import { drawTraffic } from "./traffic.js";
import { drawTraining } from "./training.js";

const PARTS = [drawSetting, drawSliders, drawBounds, drawFront, drawFile, drawTraffic, drawRecord, drawAnswer, drawDownloads, drawTraining];
const goesOnToDocs = new URLSearchParams(location.search).get("then") === "docs";

onChange(() => {
  const scene = currentScene();
  if (goesOnToDocs && scene.listing) return location.replace(address(null, "docs"));
  drawFrame(scene);
  if (!scene.model) return;
  writePlace(state.name, scene.choice, state.entry);
  state.entry = null;
  for (const draw of PARTS) draw(scene);
});

function drawFrame({ listed, needsKey, listing, model }) {
  const names = listing?.models.map((each) => each.model) ?? [];
  document.title = model ? `${model.model} · sepnet` : "sepnet";
  document.querySelector("main").hidden = !model;
  byId("model-field").hidden = !listing;
  setOptions(byId("model"), (model ? names : ["", ...names]).map((name) => [name, name]), model?.model ?? "");
  fill(byId("version"), model && `version ${model.version}`);
  const wasAsking = !byId("key-form").hidden;
  byId("key-form").hidden = !needsKey;
  if (needsKey && !wasAsking) byId("key").focus();

  const refused = listed.refusal?.status === 401 ? state.key && "That key was refused." : trouble(listed);
  const absent = listing && !model && (state.name ? `There is no model “${state.name}” here. Choose another.` : "There is no model here.");
  fill(byId("problem"), state.keyFault || refused || absent);
}

byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  const key = byId("key").value.trim();
  // A browser refuses to send any other character in a header.
  if (!/^[ -~]+$/.test(key)) return update({ keyFault: "That key holds a character that cannot be sent, such as a curly quote." });
  rememberKey(key);
  update({ key: state.key + 1, keyFault: "" });
};
byId("model").onchange = ({ target }) => chooseModel(target.value);
matchMedia("(prefers-color-scheme: dark)").onchange = () => update();
addEventListener("popstate", () => goTo(readPlace()));
goTo(readPlace());
