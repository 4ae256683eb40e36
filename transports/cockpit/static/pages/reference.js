// A capability's schemas, policies and benchmark targets.

import { stringify } from "../service/json.js";
import { boundsOf, fieldsOf, resolve, typeName } from "../service/schema.js";
import { disclosure, h } from "../ui/dom.js";
import { counted, exact, inline, transportName } from "../ui/format.js";
import { badge, code, tabs } from "../ui/widgets.js";

export function reference(capability) {
  const panels = {
    Input: () => schemaView(capability.input_schema),
    Output: () => schemaView(capability.output_schema),
  };
  return h(
    "div.reference",
    h("div.stack", policies(capability.policies), targets(capability)),
    h("section.card", h("h2", "Schemas"), tabs("Schemas", panels).element),
  );
}

function policies({ cache, benchmark, timeout, scopes }) {
  const lifetime = cache?.ttl == null ? "with no time limit" : `for ${exact(cache.ttl)} s`;
  const rows = {
    Cache: cache ? `${counted(cache.max_entries, "result")}, ${lifetime}` : "off",
    Timeout: timeout === null ? "none" : `${exact(timeout)} s`,
    Benchmark: benchmark.required ? "required" : `waived: ${benchmark.reason}`,
    ...(scopes && { Scopes: scopes.join(", ") }),
  };
  const row = ([name, text]) => [h("dt", name), h("dd", text)];
  return h("section.card", h("h2", "Policies"), h("dl.pairs", Object.entries(rows).map(row)));
}

function targets(capability) {
  const byCase = Map.groupBy(capability.benchmark_targets, (each) => each.case);
  const row = ([name, group]) => [
    h("dt", name),
    h(
      "dd.row.chips",
      group.map((each) => badge(transportName(each.transport))),
    ),
  ];
  const isMissing = capability.runs && capability.policies.benchmark.required;
  const none = isMissing ? "None: it has no case that can be measured." : "None are required.";
  return h(
    "section.card",
    h("h2", "Benchmark targets"),
    byCase.size ? h("dl.pairs.stacked", [...byCase].map(row)) : h("p.muted", none),
  );
}

function schemaView(root) {
  const schema = resolve(root, root);
  const isRecord = Boolean(schema.properties);
  return h(
    "div.schema",
    isRecord ? fieldList(schema, root) : [h("p.type", typeName(schema, root)), inner(schema, root)],
    disclosure("JSON Schema", () => code(stringify(root, 2))),
  );
}

function fieldList(record, root) {
  const fields = fieldsOf(record, root);
  if (!fields.length) return h("p.muted", "No fields.");
  return h(
    "dl.schema-fields",
    fields.map((field) => fieldEntry(field, root)),
  );
}

function fieldEntry({ name, schema, required }, root) {
  const notes = [
    required && "required",
    ...boundsOf(schema),
    schema.default != null && `default ${stringify(schema.default)}`,
  ];
  return h(
    "div",
    h("dt.name", name),
    h(
      "dd",
      h(
        "p",
        h("span.type", typeName(schema, root)),
        " ",
        h("span.note", notes.filter(Boolean).join(", ")),
      ),
      schema.description && h("p", inline(schema.description)),
      inner(schema, root),
    ),
  );
}

/** The records inside a type. Each opens on demand, so a recursive type has no end to reach. */
function inner(schema, root) {
  if (schema.properties) {
    return disclosure(schema.title ? `Fields of ${schema.title}` : "Fields", () =>
      fieldList(schema, root),
    );
  }
  const parts = schema.anyOf ?? schema.prefixItems ?? [schema.items ?? schema.additionalProperties];
  return parts.filter(Boolean).map((part) => inner(resolve(part, root), root));
}
