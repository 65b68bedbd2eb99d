// A labelled file: whether the choice holds on it, and its own front.

import { Refusal, address, ask, shownBy } from "./api.js";
import { byId, element, latestOnly, list, paragraph } from "./dom.js";
import { cautions, plainly, pointTables, verdicts } from "./evidence.js";
import { figure } from "./numbers.js";

let file = null;
let asked = null;

export function chooseFile(chosen) {
  file = chosen ?? null;
  byId("file").value = "";
  byId("remove-file").hidden = !file;
}

// `show` gets the file's front, unless another file or choice has come since.
export function scoreFile(model, query, show) {
  asked = file && { file, url: address(model.model, "audit", query), show };
  byId("file-summary").replaceChildren(file ? paragraph("quiet", `Scoring ${file.name}…`) : "");
  return asked && score(asked);
}

const score = latestOnly(async (job) => {
  const { name } = job.file;
  const failed = ({ message }) => job === asked && byId("file-summary").replaceChildren(paragraph("problem", plainly(message, name)));
  const audit = await job.file
    .arrayBuffer()
    .catch(() => {
      throw new Refusal(0, { error: `Choose ${name} again: it has changed, or cannot be read.` });
    })
    .then((content) => ask(job.url, content))
    .catch(shownBy(failed));
  if (!audit || job !== asked) return;
  byId("file-summary").replaceChildren(
    paragraph("", element("strong", {}, answer(audit)), ` On the ${figure(audit.rows)} cases of ${name}:`),
    ...verdicts(audit),
    ...cautions(audit.warnings, name),
    list(audit.gives),
    ...pointTables(audit.chosen),
  );
  await job.show(audit.front);
});

function answer({ verdicts }) {
  const has = (status) => verdicts.some((each) => each.status === status);
  if (has("broken")) return "No, a bound is broken.";
  if (has("unproven")) return "No bound is broken, but these cases do not prove them all.";
  return has("holds") ? "Yes, it holds." : "No bound is set.";
}
