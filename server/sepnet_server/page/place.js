// The page's own address, which holds the model and the choice: #adult?max=parity_gap:0.05

import { address, queryText } from "./api.js";

const ROOT = new URL(address(null, ""));

function choiceIn(text) {
  const query = new URLSearchParams(text);
  if (query.has("ray")) return { ray: query.get("ray") };
  if (query.has("policy")) return { policy: query.get("policy") };
  if (!["max", "min", "minimize", "maximize"].some((name) => query.has(name))) return null;
  const single = ["minimize", "maximize", "confidence"].map((name) => [name, query.get(name)]);
  return { max: query.getAll("max"), min: query.getAll("min"), ...Object.fromEntries(single) };
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

// The page is also served at /front and /models/NAME/front, with their queries.
export function readPlace() {
  const [name, query] = location.hash.slice(1).split("?");
  const path = location.pathname.slice(ROOT.pathname.length);
  return { name: decoded(name || (path.match(/^models\/([^/]+)/)?.[1] ?? "")), choice: choiceIn(query ?? location.search) };
}

export function writePlace(name, choice, entry) {
  const url = new URL(`#${encodeURIComponent(name)}?${queryText(choice)}`, ROOT);
  if (url.href === location.href) return;
  const isNew = entry === "new" || (entry === "sliding" && history.state !== "sliding");
  history[isNew ? "pushState" : "replaceState"](entry, "", url);
}
