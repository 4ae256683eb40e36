// A result as people would rather see it: findings, then figures, hinted views and the rest.

import { at, isRecord, own } from "../service/json.js";
import { resolve, schemaOfKey } from "../service/schema.js";
import { disclosure, h } from "../ui/dom.js";
import { badge, paged } from "../ui/widgets.js";
import { barsView } from "./bars.js";
import { treemapView } from "./treemap.js";
import { facts, isFact, section, valueView } from "./values.js";

const VIEWS = new Map([
  ["bars", barsView],
  ["treemap", treemapView],
]);
// The lists that go first, by their field's name, each with its tone.
const URGENT = new Map([
  ["findings", "bad"],
  ["errors", "bad"],
  ["faults", "bad"],
  ["warnings", "warn"],
]);

export function resultView(value, root, hints) {
  const schema = resolve(root, root);
  if (!isRecord(value)) return h("div.result", valueView(value, schema, root));
  const entries = Object.entries(value);
  const isFilled = (name) => Array.isArray(own(value, name)) && value[name].length > 0;
  const urgent = [...URGENT.keys()].filter(isFilled);
  const views = hints.map((hint) => hintedSection(hint, value, schema, root));
  const reason = typeof own(value, "reason") === "string" && value.reason !== "" && "reason";
  const shown = [reason, ...urgent, ...views.map((view) => view.field)];
  const others = entries.filter(([name]) => !shown.includes(name));
  const rest = others.filter(([, each]) => !isFact(each));
  const part = (name, content) =>
    section(name, value[name], schemaOfKey(schema, name, root), content);
  return h(
    "div.result",
    reason && part(reason, h("p.callout.warn.message", value.reason)),
    urgent.map((name) => part(name, findings(value[name], URGENT.get(name), root))),
    facts(
      others.filter(([, each]) => isFact(each)),
      schema,
      root,
    ),
    views.map((view) => view.element),
    rest.map(([name, each]) => part(name, valueView(each, schemaOfKey(schema, name, root), root))),
    entries.length === 0 && h("p.muted", "Done. The result has no fields."),
  );
}

/** A hint that does not fit says so, and its list is then shown as any other. */
function hintedSection(hint, value, schema, root) {
  const items = at(value, hint.items);
  if (items === null || items?.length === 0) return {};
  const fault = hintFault(hint, items);
  if (fault) return { element: h("p.callout.warn", `The view hint is not used: ${fault}.`) };
  const names = hint.items.split(".");
  const listSchema = names.reduce((each, name) => schemaOfKey(each, name, root), schema);
  const content = [
    VIEWS.get(hint.kind)(items, hint, value),
    disclosure("As a table", () => valueView(items, listSchema, root)),
  ];
  return { field: hint.items, element: section(names.at(-1), items, listSchema, content) };
}

function hintFault(hint, items) {
  if (!VIEWS.has(hint.kind))
    return `its kind is ${hint.kind}, not ${[...VIEWS.keys()].join(" or ")}`;
  if (!Array.isArray(items)) return `the result has no list at ${hint.items}`;
  const keys = [hint.kind === "bars" ? "label" : "path", "value"];
  const absent = keys.find((key) => items.every((item) => at(item, hint[key]) === undefined));
  return absent && `its ${absent} is ${hint[absent] ?? "missing"}, which no item has`;
}

function findings(items, tone, root) {
  const list = h("ul.findings");
  return [
    list,
    paged(list, items, (item) => h("li.callout", { class: tone }, finding(item, tone, root))),
  ];
}

function finding(item, tone, root) {
  if (typeof item === "string") return h("p.message", item);
  if (typeof own(item, "message") !== "string") return valueView(item, {}, root);
  const { code, path, message, remedy, ...rest } = item;
  const others = Object.entries(rest).filter(([, value]) => value !== null);
  const text = (value) => valueView(value, {}, root);
  return [
    h(
      "p.row",
      code != null && badge(String(code), tone),
      path != null && h("code", text(path)),
      others.map(([name, value]) => h("span.note", `${name} `, text(value))),
    ),
    h("p.message", message),
    remedy != null && h("p.remedy", typeof remedy === "string" ? remedy : text(remedy)),
  ];
}
