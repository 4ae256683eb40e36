// Reading a JSON Schema. `root` is the document that holds the `$defs`.

import { exact } from "../ui/format.js";
import { isNumber, isRecord, own, stringify } from "./json.js";

function definition(schema, root) {
  if (!isRecord(schema)) return {};
  if (!schema.$ref) return schema;
  const { $ref, ...notes } = schema;
  return { ...own(root.$defs, $ref.split("/").pop()), ...notes };
}

/** The schema with its reference followed, and with null set aside as `nullable`. */
export function resolve(schema, root) {
  const whole = definition(schema, root);
  if (Array.isArray(whole.type)) {
    const types = whole.type.filter((type) => type !== "null");
    const nullable = types.length < whole.type.length;
    return { ...whole, type: types.length === 1 ? types[0] : undefined, nullable };
  }
  if (!whole.anyOf) return whole;
  const { anyOf, ...notes } = whole;
  const members = anyOf.filter((member) => member.type !== "null");
  const nullable = members.length < anyOf.length;
  if (members.length === 1) return { ...resolve(members[0], root), ...notes, nullable };
  return { ...notes, anyOf: members, nullable };
}

/** A record's fields, each with its schema resolved. */
export function fieldsOf(schema, root) {
  return Object.entries(schema.properties ?? {}).map(([name, each]) => ({
    name,
    schema: resolve(each, root),
    required: schema.required?.includes(name) ?? false,
  }));
}

/** The schema of one key of a record or a map. */
export function schemaOfKey(schema, key, root) {
  return resolve(own(schema.properties, key) ?? schema.additionalProperties, root);
}

/** A declared case spells out every field. What it says is in those that are not at their default. */
export function withoutDefaults(value, schema, root) {
  if (!isRecord(value) || !schema.properties) return value;
  const entries = Object.entries(value).flatMap(([name, each]) => {
    const inner = schemaOfKey(schema, name, root);
    const isDefault = "default" in inner && stringify(inner.default) === stringify(each);
    return isDefault ? [] : [[name, withoutDefaults(each, inner, root)]];
  });
  return Object.fromEntries(entries);
}

export function typeName(schema, root) {
  const name = (each) => typeName(resolve(each, root), root);
  let text = schema.format ?? schema.type ?? "any JSON";
  if (schema.enum) text = schema.enum.map((each) => stringify(each)).join(" | ");
  else if (schema.title) text = schema.title;
  else if (schema.anyOf) text = schema.anyOf.map(name).join(" | ");
  else if (schema.prefixItems) text = `[${schema.prefixItems.map(name).join(", ")}]`;
  else if (schema.type === "array") text = `list of ${name(schema.items)}`;
  else if (isRecord(schema.additionalProperties))
    text = `map of ${name(schema.additionalProperties)}`;
  return schema.nullable && !schema.enum?.includes(null) ? `${text} | null` : text;
}

const BOUNDS = {
  minimum: "≥ #",
  exclusiveMinimum: "> #",
  maximum: "≤ #",
  exclusiveMaximum: "< #",
  multipleOf: "a multiple of #",
  minLength: "length ≥ #",
  maxLength: "length ≤ #",
  minItems: "items ≥ #",
  maxItems: "items ≤ #",
  pattern: "matches #",
  contentEncoding: "#",
};

export function boundsOf(schema) {
  const figure = (value) => (isNumber(value) ? exact(value) : value);
  return Object.entries(BOUNDS)
    .filter(([keyword]) => keyword in schema)
    .map(([keyword, words]) => words.replace("#", () => figure(schema[keyword])));
}
