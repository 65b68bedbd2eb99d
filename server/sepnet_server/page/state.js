// All that the user has chosen. An action changes only this, and the whole page is drawn from it.

const START = { choice: null, draft: null, across: null, up: null, file: null, cells: {}, target: null, along: null };

// `kept` has each model's own part, so that it is still there when the user comes back to it.
export const state = { name: "", kept: new Map(), key: 0, keyFault: "", download: null, copied: null, entry: null };

export const own = () => state.kept.get(state.name) ?? START;

let draw = () => {};

export const onChange = (listener) => (draw = listener);

export function update(changes = {}) {
  Object.assign(state, changes);
  draw();
}

export function updateOwn(changes, more = {}) {
  state.kept.set(state.name, { ...own(), ...changes });
  update(more);
}

// A choice is the query that selects a ray: a ray itself, a policy, or bounds and a goal.
// `entry` says what it is to the history: a run of "sliding" choices makes one entry.
export const choose = (choice, entry = "new") => updateOwn({ choice, draft: null }, { download: null, entry });

export const useFile = (file) => updateOwn({ file }, { download: null });

export const chooseModel = (name) => update({ name, download: null, entry: "new" });

export function goTo({ name, choice }) {
  state.name = name;
  choose(choice, null);
}
