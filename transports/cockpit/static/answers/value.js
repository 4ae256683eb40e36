// A JSON result, with the files and the content blocks in it drawn as what they are.

import { resultView } from "../results/result.js";
import { longText } from "../results/text.js";
import { fileFromJson, isFileJson } from "../service/files.js";
import { isRecord, replacing } from "../service/json.js";
import { h } from "../ui/dom.js";
import { paged } from "../ui/widgets.js";
import { fileView } from "./file.js";

const BLOCK_KEYS = ["text", "file", "uri", "media_type", "role", "extra"];

export function answerValue(value, call) {
  const { output_schema: root, view: hints } = call.capability;
  if (value === null) return h("p.muted", "Done. There is no result to show.");
  const items = [value].flat();
  if (items.length > 0 && items.every((item) => isShownAsItself(item, root)))
    return gallery(items, itemView);
  const files = [];
  // Only a schema that has files can hold one, and most results are spared the walk.
  const rest = root.$defs?.File
    ? replacing(value, isFileJson, (file) => files.push(file) && file.name)
    : value;
  const view = resultView(rest, root, hints, call);
  return files.length ? h("div.stack", view, gallery(files, itemView)) : view;
}

/** Whether it is a file or a content block. */
export function isShownAsItself(item, root) {
  if (isFileJson(item)) return true;
  const hasBlocks = root.$defs?.Content?.properties?.uri && root.$defs.Content.properties.file;
  const keys = hasBlocks && isRecord(item) ? Object.keys(item) : [];
  return keys.length > 0 && keys.every((key) => BLOCK_KEYS.includes(key));
}

/** A block's address is another server's word, so it stays text. */
export function itemView(item) {
  if (isFileJson(item)) {
    const file = fileFromJson(item);
    return file ? fileView(file) : h("p.callout.warn", `The data of ${item.name} is not base64.`);
  }
  return h(
    "div.block",
    item.uri && h("code", item.uri),
    typeof item.text === "string" && longText(item.text),
    item.file && itemView(item.file),
  );
}

function gallery(items, render) {
  const list = h("div.stack");
  return h("div", list, paged(list, items, render));
}
