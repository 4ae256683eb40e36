// One capability: what it is, where it is exposed, a place to run it, and its reference.

import { h } from "../ui/dom.js";
import { prose, transportName } from "../ui/format.js";
import { badge } from "../ui/widgets.js";
import { workbench } from "../workbench/workbench.js";
import { reference } from "./reference.js";

export function capabilityPage(capability, catalog, given) {
  const tagLink = (tag) => h("a.chip", { href: `#/?${new URLSearchParams({ tag })}` }, tag);
  return h(
    "article.stack",
    h(
      "header.capability-head",
      h(
        "div.row",
        h("h1", capability.id),
        badge(capability.kind, capability.kind === "command" ? "warn" : "good"),
        badge(capability.stability.replaceAll("_", " ")),
        h("span.row.chips", capability.tags.map(tagLink)),
      ),
      h("div.prose", prose(capability.description)),
    ),
    h("dl.card.exposures", { "aria-label": "Exposures" }, capability.exposures.map(exposure)),
    workbench(capability, catalog, given),
    reference(capability),
  );
}

function exposure({ transport, address, bindings }) {
  const others = Object.keys(bindings).filter((name) => /^(header|resource) /.test(name));
  return h(
    "div",
    h("dt", transportName(transport)),
    address ? h("dd", address) : h("dd.absent", "not exposed"),
    others.map((name) => h("dd.muted", name)),
  );
}
