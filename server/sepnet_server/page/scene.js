// What the state comes to: the model, the setting, and the server's answers about those.

import { Refusal, address } from "./api.js";
import { parseRay, withWeight } from "./numbers.js";
import { PARTS_OF_A_CHOICE } from "./place.js";
import { readRecord } from "./record.js";
import { remote } from "./remote.js";
import { own, state } from "./state.js";

export const ALL_TRADED = "";
export const WEIGHTS = Array.from({ length: 21 }, (_, step) => step / 20);

const WATCH = { every: 5_000 };
const SLIDING = { delay: 80 };
const TYPING = { delay: 200 };
const RAYS_PER_OBJECTIVE = 15;
const MAX_AXES = 10;
const REASONS = 4;

const remotes = {
  front: remote(),
  fileFront: remote(),
  audit: remote(SLIDING),
  fileAudit: remote(TYPING),
  answers: remote(TYPING),
  explained: remote(TYPING),
  drift: remote(WATCH),
  live: remote(WATCH),
  download: remote({ read: (response) => response.blob() }),
};
const listModels = remote(WATCH);
let lastListing = null; // the page stays as it is while the server is away

export function currentScene() {
  const listed = listModels({ url: address(null, "models"), key: state.key });
  const needsKey = [401, 403].includes(listed.refusal?.status);
  const listing = (lastListing = needsKey ? null : (listed.value ?? lastListing));
  if (listing?.models.length && !state.name) adopt(listing.models[0].model);
  const model = listing?.models.find((each) => each.model === state.name);
  const setting = model ? settingOf(model) : {};
  const requests = model ? requestsFor(model, setting) : {};
  const ask = (name, request) => remotes[name](request ? { ...request, key: state.key } : null);
  const scene = { listed, needsKey, listing, model, ...setting };
  for (const name of ["front", "fileFront", "audit", "fileAudit", "drift", "live", "download"]) scene[name] = ask(name, requests[name]);
  if (setting.stray) scene.audit = { refusal: new Refusal(422, { error: `The link has “${setting.stray}”, which is no part of a setting.` }) };

  const isRefused = scene.audit.refusal && !scene.audit.isWaiting;
  scene.ray = model && !isRefused ? (parseRay(setting.choice.ray, model.objectives.length) ?? scene.audit.value?.chosen.ray) : null;
  const predictions = scene.ray && setting.record.value ? predictionsFor(model, setting, scene.ray) : {};
  for (const name of ["answers", "explained"]) scene[name] = ask(name, predictions[name]);
  return scene;
}

// An address that names no model is about the first.
function adopt(name) {
  state.kept.set(name, own());
  state.name = name;
}

function settingOf(model) {
  const { choice, across, up, file, cells, target, along } = own();
  const among = (names, name, otherwise) => (names.includes(name) ? name : otherwise);
  const first = among(model.metrics, across, model.familiar_axes[0]);
  const second = among(model.metrics, up, ALL_TRADED);
  const others = second && second !== first ? [second] : model.familiar_axes.filter((name) => name !== first);
  return {
    choice: choice ?? usualChoice(model),
    isUsual: !choice,
    stray: Object.keys(choice ?? {}).find((name) => !PARTS_OF_A_CHOICE.includes(name)),
    up: second,
    axes: [first, ...others].slice(0, MAX_AXES),
    file,
    record: readRecord(model, cells),
    target: among(Object.keys(model.views), target, model.targets[0].name),
    along: along !== null && along < model.objectives.length ? along : model.objectives.length - 1,
  };
}

// What a request that names no trade-off gets, or where it would be refused, the first policy.
function usualChoice({ default_policy, default_ray, policies }) {
  return default_ray && !default_policy ? { ray: default_ray.join(",") } : { policy: default_policy ?? Object.keys(policies)[0] };
}

// Every request names the version, so that no two parts can be of different models.
const at = ({ model, version }, route, query, body) => ({ url: address(model, route, { ...query, version }), body });

function requestsFor(model, { choice, stray, axes, file }) {
  const objectives = model.objectives.length;
  const front = { format: "json", axes: axes.join(","), rays: objectives === 2 ? null : RAYS_PER_OBJECTIVE * objectives };
  const audit = (format) => at(model, "audit", { ...choice, format, file: file?.name }, file?.content);
  const downloads = { audit: audit("html"), model: at(model, "model", choice) };
  return {
    front: at(model, "front", { ...front, confidence: 0.95 }),
    fileFront: file && at(model, "front", front, file.content),
    audit: !stray && at(model, "audit", { ...choice, format: "json" }),
    fileAudit: file && !stray && audit("json"),
    drift: at(model, "drift"),
    live: Object.values(model.policies).some((each) => each.pace || each.latency_ms) && at(model, "live"),
    download: downloads[state.download],
  };
}

// The first of the answers is at the setting, and the rest are along one objective's weight.
function predictionsFor(model, { record, along }, ray) {
  const predict = (rays, query) => at(model, "predict", { ...query, trial: true }, JSON.stringify({ inputs: rays.map(() => record.value), rays }));
  return {
    answers: predict([ray, ...WEIGHTS.map((weight) => withWeight(ray, along, weight))]),
    explained: model.most_reasons && predict([ray], { reasons: REASONS }),
  };
}
