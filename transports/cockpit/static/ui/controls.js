// One control for one value. `read` gives undefined when the field is to be left out. A control
// may have an element to stand `beside` it.

import { asText, stringify } from "../service/json.js";
import { isFile, isPassword, resolve } from "../service/schema.js";
import { fill, h } from "./dom.js";
import { fileControl } from "./file-control.js";
import { counted } from "./format.js";
import { readJson, readList, readScalar, Unreadable } from "./typed.js";

const SCALAR_TYPES = ["string", "integer", "number", "boolean"];
const EXAMPLES = {
  "date-time": "2026-01-31T09:00:00Z",
  date: "2026-01-31",
  time: "09:00:00Z",
  uuid: "a UUID",
};

export function controlFor(schema, required, root) {
  if (isFile(schema)) return fileControl(false);
  if (schema.enum) return choice(schema.enum, schema, required);
  if (schema.type === "boolean") {
    const isSwitch = required || typeof schema.default === "boolean";
    return isSwitch ? checkbox(schema, required) : choice([true, false], schema, required);
  }
  if (SCALAR_TYPES.includes(schema.type)) return scalar(schema);
  const item = schema.type === "array" && resolve(schema.items, root);
  if (item && isFile(item)) return fileControl(true);
  if (item && SCALAR_TYPES.includes(item.type)) return lines(schema, item);
  const types = schema.types ?? schema.anyOf?.map((each) => resolve(each, root).type) ?? [];
  return json(schema, types.includes("string"));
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
    isBlank: () => element.checked === (schema.default ?? false),
    write: (value) => (element.checked = value ?? schema.default ?? false),
  };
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
      const looksEmpty = value !== undefined && element.value === "";
      element.placeholder = looksEmpty ? stringify(value) : usual;
    },
  };
}

/** Says how the text was read, whenever that is not plain from the text itself. */
function withReading(control, describe) {
  const beside = h("p.note.reading", { "aria-live": "polite" });
  control.element.addEventListener("input", () => {
    try {
      const value = control.read();
      fill(beside, value !== undefined && describe(value, control.element.value.trim()));
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      fill(beside);
    }
  });
  function write(value) {
    fill(beside);
    control.write(value);
  }
  return { ...control, beside, write };
}

function scalar(schema) {
  const placeholder = defaultText(schema) ?? EXAMPLES[schema.format];
  const isText = schema.type === "string";
  // An `input` would drop the line breaks of a pasted text.
  const [selector, kind] =
    isText && !isPassword(schema)
      ? ["textarea.one-line", { rows: 1 }]
      : ["input", { type: isText && "password" }];
  const attributes = { placeholder, autocomplete: "off", ...kind };
  const toTyped = (value) => (value === null ? "" : asText(value));
  const control = textControl(
    selector,
    attributes,
    (text) => readScalar(text, schema.type),
    toTyped,
  );
  if (isText) return control;
  return withReading(control, (value, text) => /[,_ ]/.test(text) && `Read as ${value}.`);
}

function lines(schema, item) {
  const toTyped = (value) => [value ?? []].flat().map(asText).join("\n");
  const placeholder = defaultText(schema) ? toTyped(schema.default) : "one on each line";
  const fromTyped = (text) => readList(text, item.type);
  const control = textControl("textarea", { placeholder, rows: 2 }, fromTyped, toTyped);
  return withReading(control, (items, text) => {
    return /[,;]|\d \d/.test(text) && `Read as ${counted(items.length, "item")}.`;
  });
}

/** If it `takesText`, words need no quotes. */
export function json(schema, takesText = false) {
  function fromTyped(text) {
    const isWords =
      takesText && !/^\s*([[{"]|(true|false|null|-?(0|[1-9]\d*)(\.\d+)?)\s*$)/.test(text);
    if (isWords) return text;
    return text.trim() ? readJson(text) : undefined;
  }
  const usual = { array: "[ JSON ]", object: "{ JSON }" }[schema.type];
  const placeholder = defaultText(schema) ?? usual ?? (takesText ? "text, or JSON" : "JSON");
  const toTyped = (value) => stringify(value, 2);
  return textControl("textarea.json", { placeholder, rows: 3 }, fromTyped, toTyped);
}
