// Where the server has moved each live policy.

import { element, paragraph } from "./dom.js";
import { amount, percent, rayText } from "./numbers.js";

function position({ step, steps }) {
  if (steps === 1) return "has only one setting";
  if (step === 0) return "is at its best setting";
  return step === steps - 1 ? "is at the last setting that its bounds allow" : `is at setting ${step + 1} of ${steps}, counted from the best`;
}

function describePolicy([name, state], model) {
  const figure = (metric, value) => amount(value, model.units[metric]);
  const spent = Object.entries(state.limits).map(([metric, limit]) => {
    const recent = metric in state.spend ? figure(metric, state.spend[metric]) : "not known yet";
    return ` On recent cases, the ${model.titles[metric]} is ${recent}. The bound is ${figure(metric, limit)}.`;
  });
  const { latency_ms } = model.policies[name];
  const within = latency_ms ? ` It answers within ${latency_ms} ms.` : "";
  return paragraph("", element("strong", {}, name), ` ${position(state)} (ray ${rayText(state.ray)}).`, within, ...spent);
}

export const describeLive = ({ policies, pressure }, model) => [
  ...Object.entries(policies).map((each) => describePolicy(each, model)),
  paragraph("quiet", `Callers ask for ${percent(pressure)} of what this server can do. Each replica moves by its own traffic.`),
];
