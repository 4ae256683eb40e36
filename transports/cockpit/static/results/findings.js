// Findings and warnings, each with its code, its place and its remedy.

import { own } from "../service/json.js";
import { h } from "../ui/dom.js";
import { inline } from "../ui/format.js";
import { badge, paged } from "../ui/widgets.js";
import { linked } from "./links.js";
import { valueView } from "./values.js";

export function findingsView(items, tone, root) {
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
      path != null && h("code", linked(item, "path", text(path))),
      others.map(([name, value]) => h("span.note", `${name} `, text(value))),
    ),
    h("p.message", message),
    remedy != null && h("p.remedy", typeof remedy === "string" ? inline(remedy) : text(remedy)),
  ];
}
