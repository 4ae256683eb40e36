// Every capability, by module, with search and tags. The filter is kept in the address.

import { button, fill, h } from "../ui/dom.js";
import { counted, inline, transportName } from "../ui/format.js";
import { badge } from "../ui/widgets.js";

const SETTLED = ["implemented", "behaviorally_verified"];

export function catalogPage(catalog, query) {
  const search = h("input", {
    id: "search",
    type: "search",
    value: query.get("q"),
    placeholder: "Search, or press /",
    "aria-label": "Search capabilities",
    autocomplete: "off",
    oninput: update,
    onkeydown: (event) => event.key === "Enter" && list.querySelector("a.entry")?.click(),
  });
  const names = [...new Set(catalog.capabilities.flatMap((each) => each.tags))].sort();
  let tag = names.includes(query.get("tag")) ? query.get("tag") : null;
  const chips = names.map((name) => button(name, () => toggle(name), "button.chip"));
  const count = h("p.muted", { role: "status" });
  const list = h("div.modules");
  const entries = new Map(catalog.capabilities.map((each) => [each, entry(each)]));

  function toggle(name) {
    tag = tag === name ? null : name;
    update();
  }

  function update() {
    const filter = new URLSearchParams({
      ...(search.value && { q: search.value }),
      ...(tag && { tag }),
    });
    history.replaceState(null, "", filter.size ? `#/?${filter}` : "#/");
    draw();
  }

  function draw() {
    const found = catalog.capabilities.filter((each) => matches(each, search.value, tag));
    const all = counted(catalog.capabilities.length, "capability", "capabilities");
    fill(count, found.length === entries.size ? all : `${found.length} of ${all}`);
    chips.forEach((chip, index) => (chip.ariaPressed = String(names[index] === tag)));
    const sections = catalog.modules.map((module) => {
      const members = found.filter((each) => each.module === module.id);
      return (
        members.length > 0 &&
        moduleSection(
          module,
          members.map((each) => entries.get(each)),
        )
      );
    });
    fill(
      list,
      found.length ? sections : h("p.empty", "Nothing matches. Try fewer words, or no tag."),
    );
  }

  draw();
  return h(
    "div.stack",
    h("header.page-head", h("div", h("h1", "Capabilities"), count), search),
    names.length > 0 && h("div.row.chips", { role: "group", "aria-label": "Tags" }, chips),
    list,
  );
}

function matches(capability, words, tag) {
  const addresses = capability.exposures.map((each) => each.address);
  const { id, kind, summary, tags } = capability;
  const text = [id, kind, summary, ...tags, ...addresses].join(" ").toLowerCase();
  const wanted = words.toLowerCase().split(/\s+/);
  return (!tag || tags.includes(tag)) && wanted.every((word) => text.includes(word));
}

function moduleSection(module, entries) {
  const about = module.description && h("p.muted", inline(module.description));
  return h(
    "section.module",
    h("header", h("h2", module.id), about || null),
    h("div.card", entries),
  );
}

function entry(capability) {
  const transports = capability.exposures.map(({ transport, address }) =>
    h(
      address ? "span" : "span.absent",
      !address && h("span.unseen", "not on "),
      transportName(transport),
    ),
  );
  return h(
    "a.entry",
    { href: `#/capabilities/${capability.id}` },
    h(
      "span.row",
      h("strong", capability.id),
      capability.kind === "command" && badge("command", "warn"),
      !SETTLED.includes(capability.stability) && badge(capability.stability),
    ),
    h("span.summary", inline(capability.summary)),
    h("span.transports", transports),
  );
}
