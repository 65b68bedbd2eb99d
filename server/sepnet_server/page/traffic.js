// What the server sees now: drift, and where it has moved each live policy.

import { byId, element, fill, lead, list, paragraph } from "./dom.js";
import { cautions, placeholder, trouble } from "./messages.js";
import { amount, figure, percent, rayText } from "./numbers.js";

const ROLES = { output: " (an answer)", sensitive: " (where it was sent)" };

export function drawTraffic({ model, drift, live }) {
  const unavailable = drift.refusal && !drift.isWaiting && paragraph("quiet", trouble(drift));
  fill(byId("drift"), drift.value ? describeDrift(drift.value) : unavailable || placeholder(drift));
  fill(byId("live"), live.value ? describeLive(live.value, model) : placeholder(live));
  byId("live-card").hidden = !byId("live").hasChildNodes();
}

const time = (stamp) => new Date(stamp).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

function describeDrift({ rows, setting, since, until, columns, warnings }) {
  if (!rows) return paragraph("quiet", `No cases since ${time(since)}, when this server began to serve this version.`);
  const moved = columns.filter(({ drifted }) => drifted);
  const cases = `the latest ${figure(rows)} cases`;
  const item = ({ name, role, message }) => [element("strong", {}, `${name}${ROLES[role] ?? ""}: `), message];
  return [
    moved.length
      ? lead("broken", "Yes", `These differ in ${cases}, so the figures on this page may no longer hold:`)
      : lead("holds", "No", `Nothing has clearly changed in ${cases}.`),
    list(moved.map(item)),
    paragraph("quiet", `The cases are from ${time(since)} to ${time(until)}. Answers are those of ${setting}.`),
    cautions(warnings),
  ];
}

function position({ step, steps }) {
  if (steps === 1) return "has only one setting";
  if (step === 0) return "is at its best setting";
  return step === steps - 1 ? "is at the last setting that its bounds allow" : `is at setting ${step + 1} of ${steps}, counted from the best`;
}

function describePolicy([name, state], model) {
  const spent = Object.entries(state.limits).map(([metric, limit]) => {
    const recent = metric in state.spend ? amount(state.spend[metric], model.units[metric]) : "not known yet";
    return ` On recent cases, the ${model.labels[metric]} is ${recent}. The bound is ${amount(limit, model.units[metric])}.`;
  });
  const { latency_ms } = model.policies[name];
  const within = latency_ms && ` It answers within ${latency_ms} ms.`;
  return paragraph("", element("strong", {}, name), ` ${position(state)} (ray ${rayText(state.ray)}).`, within, spent);
}

const describeLive = ({ policies, pressure }, model) => [
  Object.entries(policies).map((each) => describePolicy(each, model)),
  paragraph("quiet", `Callers ask for ${percent(pressure)} of what this server can do. Each replica moves by its own traffic.`),
];
