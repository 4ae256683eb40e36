// The input of a call: its examples, and its editor, field by field or as JSON.

import { withFilesRead } from "../service/files.js";
import { resolve, withoutDefaults } from "../service/schema.js";
import { button, fill, h, uniqueId } from "../ui/dom.js";
import { fieldsEditor, jsonEditor, valueOf } from "./form.js";
import { mainFields } from "./main-fields.js";

/** `read` gives undefined while a field cannot be read. With `aloud`, that field then says why. */
export function inputPanel(capability) {
  const root = capability.input_schema;
  const schema = resolve(root, root);
  const examples = capability.cases
    .filter((each) => each.input)
    .map(({ name, input }) => ({ name, input: withoutDefaults(input, schema, root) }));
  const hasFields = Object.keys(schema.properties ?? {}).length > 0;
  const takesInput = hasFields || (schema.additionalProperties ?? !schema.properties) !== false;
  const fields = fieldsEditor(schema, root, mainFields(capability, schema, examples));
  const whole = jsonEditor();
  let editor = hasFields ? fields : whole;
  const place = h("div", takesInput ? editor.element : h("p.muted", "It takes no input."));
  const toggle = button("Edit as JSON", switchEditor, "button.quiet");
  const read = ({ aloud } = {}) => valueOf(editor, aloud);

  function write(value) {
    editor.write(value);
    place.dispatchEvent(new Event("input", { bubbles: true }));
  }

  async function switchEditor() {
    const value = read({ aloud: true });
    if (value === undefined) return;
    const asJson = await withFilesRead(value);
    editor = editor === fields ? whole : fields;
    fill(place, editor.element);
    fill(toggle, editor === fields ? "Edit as JSON" : "Edit as fields");
    write(asJson);
  }

  const clear = button("Clear", () => write({}), "button.quiet");
  const filled = examples.filter((each) => Object.keys(each.input).length > 0);
  const element = [
    h("div.row.apart", h("h2", "Input"), hasFields && h("div", clear, toggle)),
    filled.length > 0 && examplePicker(filled, write),
    place,
  ];
  return { element, read, write, blame: (path, message) => editor.blame(path, message) };
}

function examplePicker(examples, write) {
  const label = h("span.note", { id: uniqueId() }, "Examples");
  const chips = examples.map(({ name, input }) => button(name, () => write(input), "button.chip"));
  return h("div.row.chips", { role: "group", "aria-labelledby": label.id }, label, chips);
}
