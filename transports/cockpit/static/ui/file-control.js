// The control for a file, or for a list of files.

import { isChosenFile } from "../service/files.js";
import { button, fill, h } from "./dom.js";
import { size } from "./format.js";

export function fileControl(multiple) {
  const element = h("input", { type: "file", multiple, oninput: () => list([...element.files]) });
  const beside = h("p.row.note");

  /** A file may also come in its JSON form, from an example or from the JSON editor. */
  function list(files) {
    const about = (file) => (isChosenFile(file) ? `${file.name}, ${size(file.size)}` : file?.name);
    const remove = button("Remove", clear, "button.quiet");
    fill(beside, files.length > 0 && [h("span", files.map(about).join("; ")), remove]);
  }

  function clear() {
    element.value = "";
    element.dispatchEvent(new Event("input", { bubbles: true }));
    element.focus();
  }

  return {
    element,
    beside,
    read: () => (multiple && element.files.length ? [...element.files] : element.files[0]),
    write(value) {
      element.value = "";
      list([value ?? []].flat());
    },
  };
}
