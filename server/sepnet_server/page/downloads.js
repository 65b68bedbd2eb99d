// What can be taken away of this setting: its audit, its model, and its request.

import { address, curlCommand } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { trouble } from "./messages.js";
import { state, update } from "./state.js";

export function drawDownloads({ listing, model, choice, file, record, audit, fileAudit, download }) {
  const names = { audit: `${model.model}-audit.html`, model: `${model.model}.onnx` };
  fill(byId("audit"), `Download the audit ${file ? `on ${file.name}` : "of this setting"}`);
  byId("audit").disabled = !(file ? fileAudit : audit).value;
  byId("download").disabled = !audit.value;
  byId("download").hidden = !listing.freeze;
  const progress = trouble(download, model) || (download.isWaiting && "Preparing it…");
  for (const kind of Object.keys(names)) fill(byId(`${kind}-progress`), state.download === kind && progress);
  if (download.value) {
    saveAs(names[state.download], download.value);
    state.download = null;
    queueMicrotask(update);
  }

  const command = record.value && curlCommand(address(model.model, "predict", choice), record.file ?? record.value);
  fill(byId("curl"), command ?? `${record.lacks} to see its request.`);
  fill(byId("done"), command && state.copied?.command === command && state.copied.message);
  byId("copy").disabled = !command;
  byId("copy").onclick = () => copy(command);
}

function saveAs(name, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

async function copy(command) {
  // Browsers offer a clipboard only over HTTPS and on localhost.
  const isCopied = await navigator.clipboard?.writeText(command).then(() => true, () => false);
  if (!isCopied) getSelection().selectAllChildren(byId("curl"));
  const key = command.includes("SEPNET_KEY") ? " Set SEPNET_KEY to your API key before you run it." : "";
  update({ copied: { command, message: `${isCopied ? "Copied." : "Selected below, for you to copy."}${key}` } });
}

for (const [id, download] of [["audit", "audit"], ["download", "model"]]) {
  byId(id).onclick = () => {
    update({ download: null }); // so that one which was refused is asked for again
    update({ download });
  };
}
