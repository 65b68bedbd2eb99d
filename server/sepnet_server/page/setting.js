// What the setting gives: in one line that stays in view, and in full.

import { byId, capitalised, element, fill, list, paragraph } from "./dom.js";
import { comparison, overall, pointTables, verdicts } from "./evidence.js";
import { cautions, placeholder } from "./messages.js";
import { amount, rayText } from "./numbers.js";

export function drawSetting({ model, choice, isUsual, ray, audit, file, fileAudit }) {
  const { value } = audit;
  const explanation = (name) => `${capitalised(model.labels[name])}: the ${model.titles[name]}.`;
  fill(byId("traded"), model.traded);
  fill(byId("terms"), model.familiar_axes.map((name) => element("li", {}, explanation(name))));
  fill(byId("ray"), ray && `ray ${rayText(ray)}`);
  fill(byId("status"), element("strong", {}, nameOf(choice, isUsual)), file && value ? summary(fileAudit, model, file.name) : summary(audit, model));
  fill(byId("words"), value ? [list(value.gives), verdicts(value), comparison(value), cautions(value.warnings)] : placeholder(audit, model));
  fill(byId("scope"), value && file && "This is on the held-out cases, and not on your file.");

  const tables = value && pointTables(value.chosen);
  const treatment = value?.impacts.map((each) => paragraph("quiet", each.treatment.join(" ")));
  fill(byId("groups"), value && (tables.length ? [tables, treatment] : paragraph("quiet", "This model compares no groups.")));
}

function nameOf({ policy, ray }, isUsual) {
  if (policy !== undefined) return `Policy ${policy}`;
  if (ray === undefined) return "Your bounds";
  return isUsual ? "The default" : "Set by hand";
}

function summary(answer, model, source) {
  const { value } = answer;
  if (!value) return placeholder(answer, model, source);
  const status = overall(value);
  const figures = value.axes.map((name) => `${capitalised(model.labels[name])} ${amount(value.chosen.metrics[name], model.units[name])}`);
  const verdict = [status && capitalised(status), source && `on ${source}`].filter(Boolean).join(" ");
  return [verdict && paragraph(status, element("strong", {}, verdict)), paragraph("figures", figures.join(" · "))];
}
