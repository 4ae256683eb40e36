// One control for one value. `read` gives undefined when the field is to be left out.

import { asText, parse, stringify } from "../service/json.js";
import { resolve } from "../service/schema.js";
import { h } from "./dom.js";

const SCALAR_TYPES = ["string", "integer", "number", "boolean"];
const EXAMPLES = {
  "date-time": "2026-01-31T09:00:00Z",
  date: "2026-01-31",
  time: "09:00:00Z",
  uuid: "a UUID",
};

export class Unreadable extends Error {}

export function controlFor(schema, required, root) {
  if (schema.enum) return choice(schema.enum, schema, required);
  if (schema.type === "boolean") {
    const isSwitch = required || typeof schema.default === "boolean";
    return isSwitch ? checkbox(schema, required) : choice([true, false], schema, required);
  }
  if (SCALAR_TYPES.includes(schema.type)) return scalar(schema);
  const item = schema.type === "array" && resolve(schema.items, root);
  if (item && SCALAR_TYPES.includes(item.type)) return lines(schema, item);
  return json(schema);
}

function defaultText(schema) {
  const isWorthShowing =
    schema.default != null && !["[]", "{}", ""].includes(asText(schema.default));
  return isWorthShowing ? asText(schema.default) : undefined;
}

function choice(values, schema, required) {
  const unset = defaultText(schema) ? `default: ${defaultText(schema)}` : "not set";
  const labels = [required ? "choose…" : unset, ...values.map(asText)];
  const element = h(
    "select",
    labels.map((label) => h("option", label)),
  );
  return {
    element,
    read: () => values[element.selectedIndex - 1],
    write: (value) => (element.selectedIndex = values.indexOf(value) + 1),
  };
}

function checkbox(schema, required) {
  const element = h("input", { type: "checkbox" });
  return {
    element,
    read: () => (!required && element.checked === schema.default ? undefined : element.checked),
    write: (value) => (element.checked = value ?? schema.default ?? false),
  };
}

/** Text that is not of the type stays text, for the server to say what is wrong with it. */
function fromText(text, type) {
  if (type === "string") return text;
  let literal = text.trim().replace(/^(-?)\./, (_, sign) => `${sign}0.`);
  // Results show 500,000, so people type it so.
  const isGrouped = type === "integer" && /^-?\d{1,3}([,_ ]\d{3})+$/.test(literal);
  if (isGrouped) literal = literal.replace(/[,_ ]/g, "");
  const isLiteral = /^(true|false|-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,2})?)$/.test(literal);
  return isLiteral ? parse(literal) : text;
}

function textControl(selector, attributes, fromTyped, toTyped) {
  const element = h(selector, { spellcheck: "false", autocapitalize: "off", ...attributes });
  const usual = attributes.placeholder ?? "";
  element.addEventListener("input", () => (element.placeholder = usual));
  return {
    element,
    read: () => (element.value === "" ? undefined : fromTyped(element.value)),
    write(value) {
      element.value = value === undefined ? "" : toTyped(value);
      // Null and the empty values look like an empty field, whose default they override.
      element.placeholder = value === undefined ? usual : stringify(value).slice(0, 40);
    },
  };
}

function scalar(schema) {
  const placeholder = defaultText(schema) ?? EXAMPLES[schema.format];
  // An `input` would drop the line breaks of a pasted text.
  const selector = schema.type === "string" ? "textarea.one-line" : "input";
  const attributes = { placeholder, rows: schema.type === "string" && 1, autocomplete: "off" };
  const toTyped = (value) => (value === null ? "" : asText(value));
  return textControl(selector, attributes, (text) => fromText(text, schema.type), toTyped);
}

function lines(schema, item) {
  const fromTyped = (text) =>
    text
      .split("\n")
      .filter((line) => line !== "")
      .map((line) => fromText(line, item.type));
  const toTyped = (value) => [value ?? []].flat().map(asText).join("\n");
  const placeholder = defaultText(schema) ? toTyped(schema.default) : "one on each line";
  return textControl("textarea", { placeholder, rows: 2 }, fromTyped, toTyped);
}

export function json(schema) {
  function fromTyped(text) {
    try {
      return text.trim() ? parse(text.trim()) : undefined;
    } catch (error) {
      throw new Unreadable(`This is not JSON: ${error.message}`);
    }
  }
  const placeholder = defaultText(schema) ?? { array: "[ JSON ]", object: "{ JSON }" }[schema.type];
  const attributes = { placeholder: placeholder ?? "JSON", rows: 3 };
  return textControl("textarea.json", attributes, fromTyped, (value) => stringify(value, 2));
}
