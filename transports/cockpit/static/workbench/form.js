// The fields of an input schema as editors. Each has `read`, `write` and `blame`.

import { isRecord, own } from "../service/json.js";
import { boundsOf, fieldsOf } from "../service/schema.js";
import { controlFor, json, Unreadable } from "../ui/controls.js";
import { fill, h, uniqueId } from "../ui/dom.js";
import { inline } from "../ui/format.js";

// Deeper records, which recursive types have without end, are written as JSON.
const DEEPEST_RECORD = 2;
const FEW_FIELDS = 4;

/** An editor of the whole input, field by field. `featured` names the fields to show first. */
export function fieldsEditor(root, featured) {
  const members = membersOf(root, root, 0);
  const first = leadingOf(members, featured);
  const others = members.filter((each) => !first.includes(each));
  const elements = (list) => list.map((each) => each.editor.element);
  const more = h(
    "details",
    h("summary", `More fields (${others.length})`),
    h("div.fields", elements(others)),
  );
  const record = recordOf(members, true);
  return {
    ...record,
    element: h("div.fields", elements(first), others.length > 0 && more),
    write(value) {
      record.write(value);
      more.open ||= others.some((each) => own(value, each.name) !== undefined);
    },
  };
}

function leadingOf(members, featured) {
  if (members.length <= FEW_FIELDS) return members;
  const leading = members.filter((each) => each.required || featured.has(each.name));
  return leading.length ? leading : members.slice(0, FEW_FIELDS / 2);
}

/** An editor of the whole input as JSON, which can also say null and the empty text. */
export function jsonEditor() {
  const schema = { type: "object", description: "The whole input." };
  const editor = labelled({ name: "input", schema }, json(schema));

  function read() {
    const value = editor.read() ?? {};
    if (isRecord(value)) return value;
    const error = new Unreadable('The input is a JSON object, such as {"field": 1}.');
    editor.blame("", error.message);
    throw error;
  }

  return { ...editor, read };
}

function membersOf(schema, root, depth) {
  return fieldsOf(schema, root).map((field) => {
    const isClosed = field.schema.properties && field.schema.additionalProperties === false;
    const isNested = isClosed && depth < DEEPEST_RECORD;
    const editor = isNested
      ? nested(field, root, depth + 1)
      : labelled(field, controlFor(field.schema, field.required, root));
    return { ...field, editor: keepingExact(editor) };
  });
}

/** Until someone edits it, a field gives back what was written, even what its control cannot say. */
function keepingExact(editor) {
  let written;
  editor.element.addEventListener("input", () => (written = undefined));
  return {
    ...editor,
    read: () => (written === undefined ? editor.read() : written),
    write(value) {
      written = value;
      editor.write(value);
    },
  };
}

function recordOf(members, required) {
  // Keys that the schema lacks are kept, for the server to name them.
  let strangers = [];
  return {
    read() {
      const entries = members.map(({ name, editor }) => [name, editor.read()]);
      const given = [...entries.filter(([, value]) => value !== undefined), ...strangers];
      return given.length || required ? Object.fromEntries(given) : undefined;
    },
    write(value) {
      const isStranger = ([key]) => !members.some((each) => each.name === key);
      strangers = isRecord(value) ? Object.entries(value).filter(isStranger) : [];
      for (const { name, editor } of members) editor.write(own(value, name));
    },
    /** Shows the message at the field that `path` names, and returns that field's control. */
    blame(path, message) {
      const member = members.find(({ name }) => {
        return path.startsWith(name) && /^($|[.[])/.test(path.slice(name.length));
      });
      return member?.editor.blame(path.slice(member.name.length + 1), message);
    },
  };
}

function nested({ name, schema, required }, root, depth) {
  const members = membersOf(schema, root, depth);
  const record = recordOf(members, required);
  const element = h(
    "details.nested",
    { open: required },
    h("summary", h("span.name", name), required && h("span.note", "required")),
    schema.description && h("p.help", inline(schema.description)),
    h(
      "div.fields",
      members.map((each) => each.editor.element),
    ),
  );
  // An optional record that was left alone is left out, although a checkbox in it has a value.
  let isUsed = required;
  element.addEventListener("input", () => (isUsed = true));
  return {
    ...record,
    element,
    read: () => (isUsed ? record.read() : undefined),
    write(value) {
      record.write(value);
      isUsed = required || isRecord(value);
      element.open = isUsed;
    },
  };
}

function labelled({ name, schema, required }, control) {
  const input = control.element;
  const help = h("p.help", { id: uniqueId() }, inline(schema.description));
  const fault = h("p.fault", { id: uniqueId() });
  const notes = [required && "required", ...boundsOf(schema)].filter(Boolean).join(", ");
  input.id = uniqueId();
  input.setAttribute("aria-describedby", `${help.id} ${fault.id}`);
  input.ariaRequired = String(Boolean(required));
  const label = h("div.label", h("label.name", { for: input.id }, name), h("span.note", notes));
  const isSwitch = input.type === "checkbox";
  const element = h(isSwitch ? "div.field.switch" : "div.field", label, input, help, fault);

  function blame(_, message) {
    fill(fault, message);
    input.ariaInvalid = message ? "true" : null;
    return input;
  }

  function read() {
    try {
      return control.read();
    } catch (error) {
      if (error instanceof Unreadable) blame("", error.message);
      throw error;
    }
  }

  function write(value) {
    blame("", null);
    control.write(value);
  }

  input.addEventListener("input", () => blame("", null));
  return { element, read, write, blame };
}

export function clearFaults(form) {
  for (const fault of form.querySelectorAll(".fault")) fill(fault);
  for (const input of form.querySelectorAll("[aria-invalid]")) input.ariaInvalid = null;
}

/** Opens whatever hides the control, and puts the cursor in it. */
export function reveal(control) {
  for (let parent = control; parent; parent = parent.parentElement) {
    if (parent.matches("details")) parent.open = true;
  }
  control?.focus();
}
