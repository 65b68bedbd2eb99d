// The page's own address, which holds the model and the choice: #adult?max=parity_gap:0.05

import { address, queryText } from "./api.js";

// A choice is the query that selects a ray: a ray itself, a policy or bounds.
function choiceIn(text) {
  const query = new URLSearchParams(text);
  if (query.has("ray")) return { ray: query.get("ray") };
  if (query.has("policy")) return { policy: query.get("policy") };
  if (!query.has("max") && !query.has("min")) return null;
  return { max: query.getAll("max"), min: query.getAll("min"), confidence: query.get("confidence") };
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
  const path = location.pathname.slice(address(null, "").pathname.length);
  return { name: decoded(name || (path.match(/^models\/([^/]+)/)?.[1] ?? "")), choice: choiceIn(query ?? location.search) };
}

export function writePlace(name, choice, isNewEntry) {
  const url = address(null, "");
  url.hash = `${encodeURIComponent(name)}?${queryText(choice)}`;
  if (url.href !== location.href) history[isNewEntry ? "pushState" : "replaceState"](null, "", url);
}
