// The input of a call: its cases, and its editor, field by field or as JSON.

import { withoutDefaults } from "../service/schema.js";
import { Unreadable } from "../ui/controls.js";
import { button, fill, h, uniqueId } from "../ui/dom.js";
import { fieldsEditor, jsonEditor, reveal } from "./form.js";

/** `read` gives undefined while a field holds what cannot be read; that field then says why. */
export function inputPanel(capability, given) {
  const schema = capability.input_schema;
  const cases = capability.cases
    .filter((each) => each.input)
    .map(({ name, input }) => ({ name, input: withoutDefaults(input, schema, schema) }));
  const featured = new Set(cases.flatMap((each) => Object.keys(each.input)));
  const fields = fieldsEditor(schema, featured);
  const whole = jsonEditor();
  const place = h("div", fields.element);
  const toggle = button("Edit as JSON", switchEditor, "button.quiet");
  let editor = fields;

  function read() {
    try {
      return editor.read();
    } catch (error) {
      if (error instanceof Unreadable) return undefined;
      throw error;
    }
  }

  function switchEditor() {
    const value = read();
    if (value === undefined) return reveal(place.querySelector("[aria-invalid]"));
    editor = editor === fields ? whole : fields;
    editor.write(value);
    fill(place, editor.element);
    fill(toggle, editor === fields ? "Edit as JSON" : "Edit as fields");
  }

  fields.write(given ?? cases[0]?.input ?? {});
  const hasFields = Object.keys(schema.properties ?? {}).length > 0;
  const element = [
    h("div.row.apart", h("h2", "Input"), hasFields && toggle),
    hasFields && cases.length > 0 && casePicker(cases, (value) => editor.write(value)),
    hasFields ? place : h("p.muted", "It takes no input."),
  ];
  return { element, read, blame: (path, message) => editor.blame(path, message) };
}

function casePicker(cases, write) {
  const label = h("span.note", { id: uniqueId() }, "Fill from");

  function pick(event, input) {
    write(input);
    event.target.dispatchEvent(new Event("input", { bubbles: true }));
  }

  const chips = cases.map(({ name, input }) =>
    button(name, (event) => pick(event, input), "button.chip"),
  );
  return h("div.row.chips", { role: "group", "aria-labelledby": label.id }, label, chips);
}
