// One model's page: what is chosen, and everything that follows from it.

import { address, ask, curlCommand, send, shownBy } from "./api.js";
import { buildBounds, buildSliders, markPolicy, moveSliders } from "./controls.js";
import { byId, fillOptions, latestOnly, paragraph, saveAs } from "./dom.js";
import { describeChoice, describeDrift, plainly, pointTables, whyUnmet } from "./evidence.js";
import { chooseFile, scoreFile } from "./file.js";
import { drawFront } from "./front-chart.js";
import { describeLive } from "./live.js";
import { figure, rayText } from "./numbers.js";
import { writePlace } from "./place.js";
import { buildRecord, clearAnswer, requestBody, showRecord } from "./record.js";
import { showTraining } from "./training.js";

const RAYS_PER_OBJECTIVE = 15;
const ALL_TRADED = "";

// `choice` is the query that selects the ray, and `audit` is the evidence on it, once it has come.
const state = { model: null, choice: null, audit: null, turn: 0 };

export const currentModel = () => state.model;

// What a request that names no trade-off gets, or where it would be refused, the first policy.
function usualChoice({ default_policy, default_ray, policies }) {
  return default_ray && !default_policy ? { ray: default_ray.join(",") } : { policy: default_policy ?? Object.keys(policies)[0] };
}

export function explore(model, choice, isNewEntry = false) {
  const formOf = (each) => each && JSON.stringify([each.model, each.inputs, each.targets, each.metrics]);
  if (formOf(model) !== formOf(state.model)) {
    const caption = (name) => model.titles[name] ?? "all that is traded";
    fillOptions(byId("across"), model.metrics, model.familiar_axes[0], caption);
    fillOptions(byId("up"), [ALL_TRADED, ...model.metrics], ALL_TRADED, caption);
    buildRecord(model);
    chooseFile(null);
    clear();
    byId("traded").textContent = "";
  }
  Object.assign(state, { model, choice: choice ?? usualChoice(model) });
  byId("unmet").textContent = "";
  buildSliders(model, chooseRay);
  buildBounds(model, state.choice, select);
  writePlace(model.model, state.choice, isNewEntry);
  return Promise.all([redraw(), showTraffic()]);
}

export function redraw() {
  showTraining(state.model);
  return refresh();
}

// A clicked point's ray keeps all its digits, or it would be another point.
const chooseRay = (ray, digits = rayText(ray)) => choose({ ray: digits });

function choose(choice, isNewEntry = false) {
  state.choice = choice;
  byId("unmet").textContent = byId("done").textContent = byId("audit-done").textContent = "";
  writePlace(state.model.model, choice, isNewEntry);
  return refresh();
}

// Bounds that no ray meets leave the choice as it was.
async function select(bounds) {
  const { model, choice } = state;
  const isCurrent = () => model === state.model && choice === state.choice;
  byId("unmet").textContent = "";
  byId("searching").textContent = "Searching…";
  const found = await ask(address(model.model, "select", bounds)).catch(
    shownBy((refusal) => {
      if (isCurrent()) byId("unmet").textContent = `${whyUnmet(refusal, model)} The setting is unchanged.`;
    }),
  );
  byId("searching").textContent = "";
  if (found && isCurrent()) await choose(bounds, true);
}

function auditQuery() {
  const { model, choice } = state;
  const [across, up] = [byId("across").value, byId("up").value];
  const others = (up === ALL_TRADED ? model.familiar_axes : [up]).filter((name) => name !== across);
  const axes = [across, ...(others.length ? others : model.familiar_axes.filter((name) => name !== across))].slice(0, 10);
  const objectives = model.objectives.length;
  return { ...choice, axes: axes.join(","), rays: objectives === 2 ? null : RAYS_PER_OBJECTIVE * objectives };
}

function refresh() {
  state.turn += 1;
  state.audit = null;
  markPolicy(state.choice);
  showCommand();
  setBusy(true);
  return Promise.all([fetchAudit(state.turn), showFile()]);
}

function setBusy(isBusy) {
  document.querySelector("main").ariaBusy = isBusy;
  byId("working").textContent = isBusy ? "Working…" : "";
}

const fetchAudit = latestOnly(async (turn) => {
  const { model, choice } = state;
  const audit = await ask(address(model.model, "audit", auditQuery())).catch(
    shownBy((refusal) => turn === state.turn && fail(refusal)),
  );
  if (!audit || turn !== state.turn) return;
  if (audit.version !== model.version) dispatchEvent(new Event("swapped"));

  state.audit = audit;
  const { chosen, front, confidence, rows } = audit;
  const tables = pointTables(chosen);
  const bars = chosen.intervals ? ` The bars on this setting are its ${100 * confidence}% intervals.` : "";
  setBusy(false);
  if (!choice.ray || !byId("sliders").contains(document.activeElement)) moveSliders(chosen.ray);
  byId("failure").textContent = "";
  byId("traded").textContent = audit.traded;
  byId("words").replaceChildren(...describeChoice(audit));
  byId("groups").replaceChildren(...(tables.length ? tables : [paragraph("quiet", "This model compares no groups.")]));
  byId("front-summary").textContent = `Measured on ${figure(rows)} cases that the model did not learn from.${bars} Click a mark to choose it.`;
  byId("ray").textContent = `ray ${rayText(chosen.ray)}`;
  byId("volume").textContent = volume(front);
  await Promise.all([showFront(), answerRecord()]);
});

function fail(refusal) {
  clear();
  setBusy(false);
  byId("failure").textContent = whyUnmet(refusal, state.model);
}

// No figure stays on show that may be of another choice.
function clear() {
  for (const chart of byId("front-chart").children) Plotly.purge(chart);
  for (const id of ["words", "groups", "front-summary", "front-chart", "ray", "volume"]) byId(id).replaceChildren();
  clearAnswer();
}

let overlay = null;

function showFront() {
  const pick = (ray) => {
    moveSliders(ray);
    chooseRay(ray, ray.join(","));
  };
  return state.audit && drawFront(byId("front-chart"), state.model, state.audit.front, overlay, pick);
}

function showFile() {
  overlay = null;
  return scoreFile(state.model, auditQuery(), (front) => {
    overlay = front.hypervolume === null ? null : front; // rows without labels have no front
    return showFront();
  });
}

export function useFile(file) {
  chooseFile(file);
  return Promise.all([showFile(), showFront()]);
}

let edits = 0;

export function answerRecord() {
  edits += 1;
  showCommand();
  return fetchAnswer(edits);
}

const fetchAnswer = latestOnly(async (edit) => {
  const { model, audit } = state;
  if (audit) await showRecord(model, audit.chosen.ray, () => edit === edits && audit === state.audit);
});

export const showTraffic = () => Promise.all([showLive(), showDrift()]);

async function showLive() {
  const { model } = state;
  byId("live-card").hidden = !Object.values(model.policies).some((each) => each.pace || each.latency_ms);
  if (byId("live-card").hidden) return;
  const show = (...nodes) => model === state.model && byId("live").replaceChildren(...nodes);
  await ask(address(model.model, "live", { version: model.version })).then(
    (live) => show(...describeLive(live, model)),
    shownBy(({ message }) => show(paragraph("problem", plainly(message)))),
  );
}

async function showDrift() {
  const { model } = state;
  const show = (...nodes) => model === state.model && byId("drift").replaceChildren(...nodes);
  await ask(address(model.model, "drift")).then(
    (drift) => show(...describeDrift(drift)),
    shownBy(({ message, status }) => show(paragraph(status ? "quiet" : "problem", plainly(message)))),
  );
}

const volume = ({ hypervolume, estimated, reference, axes }) =>
  `Hypervolume ${estimated ? "about " : ""}${hypervolume.toPrecision(3)} on ${axes.join(", ")}, ` +
  `up to the reference (${reference.map(figure).join("; ")}).`;

const chosenAddress = (route, more) => address(state.model.model, route, { ...state.choice, ...more });

function showCommand() {
  const body = requestBody(state.model);
  byId("curl").textContent = body ? curlCommand(chosenAddress("predict"), body) : "";
}

export async function copyCommand() {
  showCommand();
  const command = byId("curl").textContent;
  // Browsers offer a clipboard only over HTTPS and on localhost.
  const copied = command && (await navigator.clipboard?.writeText(command).then(() => true, () => false));
  if (!copied) getSelection().selectAllChildren(byId("curl"));
  const key = command.includes("SEPNET_KEY") ? " Set SEPNET_KEY to your API key before you run it." : "";
  byId("done").textContent = command ? `${copied ? "Copied." : "Selected below, for you to copy."}${key}` : "Mend the marked field first.";
}

async function save(url, name, status) {
  status.textContent = "Preparing it…";
  await send(url)
    .then((response) => saveAs(name, response))
    .then(() => (status.textContent = ""), shownBy(({ message }) => (status.textContent = plainly(message))));
}

export const downloadModel = () => save(chosenAddress("model"), `${state.model.model}.onnx`, byId("done"));

export const downloadAudit = () => save(chosenAddress("audit", { format: "html" }), `${state.model.model}-audit.html`, byId("audit-done"));
