// The page's own address, which holds the model and the choice: #adult?max=parity_gap:0.05

import { address, queryText } from "./api.js";

const ROOT = new URL(address(null, ""));

export const PARTS_OF_A_CHOICE = ["ray", "policy", "max", "min", "minimize", "maximize", "confidence"];

// All that a link says is kept, so that a part which cannot be met is refused, and not dropped.
function choiceIn(query) {
  const part = (name) => [name, ["max", "min"].includes(name) ? query.getAll(name) : query.getAll(name).at(-1)];
  return query.size ? Object.fromEntries([...query.keys()].map(part)) : null;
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
  const ofRoute = [...new URLSearchParams(location.search)].filter(([key]) => PARTS_OF_A_CHOICE.includes(key));
  return { name: decoded(name || (path.match(/^models\/([^/]+)/)?.[1] ?? "")), choice: choiceIn(new URLSearchParams(query ?? ofRoute)) };
}

export function writePlace(name, choice, entry) {
  const url = new URL(`#${encodeURIComponent(name)}?${queryText(choice)}`, ROOT);
  if (url.href === location.href) return;
  const isNew = entry === "new" || (entry === "sliding" && history.state !== "sliding");
  history[isNew ? "pushState" : "replaceState"](entry, "", url);
}
