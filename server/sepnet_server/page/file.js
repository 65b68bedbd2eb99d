// A file of new cases, and whether the setting holds on it.

import { byId, element, fill, list, paragraph } from "./dom.js";
import { overall, pointTables, verdicts } from "./evidence.js";
import { cautions, placeholder } from "./messages.js";
import { figure } from "./numbers.js";
import { useFile } from "./state.js";

const ANSWERS = {
  broken: "No, a bound is broken.",
  unproven: "These cases cannot show that every bound holds.",
  holds: "Yes, it holds.",
};

export function drawFile({ model, file, fileAudit }) {
  const { value } = fileAudit;
  byId("remove-file").hidden = !file;
  fill(byId("remove-file"), file && `Remove ${file.name}`);
  if (!value) return fill(byId("file-summary"), placeholder(fileAudit, model, file?.name));
  fill(
    byId("file-summary"),
    paragraph("", element("strong", {}, ANSWERS[overall(value)] ?? "No bound is set."), ` On the ${figure(value.rows)} ${value.rows === 1 ? "case" : "cases"} of ${file.name}:`),
    verdicts(value),
    cautions(value.warnings, file.name),
    list(value.gives),
    pointTables(value.chosen),
  );
}

// It is read once, so that every answer is of the same bytes, whatever becomes of it on the disk.
const take = (file) => file && useFile({ name: file.name, content: file.arrayBuffer() });

byId("file").onchange = ({ target }) => {
  take(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};
byId("remove-file").onclick = () => useFile(null);
for (const type of ["dragover", "dragleave", "drop"]) {
  byId("file-card").addEventListener(type, (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", type === "dragover");
    if (type === "drop") take(event.dataTransfer.files[0]);
  });
}
