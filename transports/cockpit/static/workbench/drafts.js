// What a workbench finds again after a reload: its input, and its job or its last answer.

import { isChosenFile } from "../service/files.js";
import { replacing, stringify } from "../service/json.js";
import { keep } from "../service/kept.js";
import { masked, resolve } from "../service/schema.js";

// A tab has about 5 MB for all of them.
const LONGEST_ANSWER = 500_000;

/** `read` gives `{input, last}`, where `last` is a call's `input` with its `job` or `text`. */
export function keepDraft(capability, linkedInput, read) {
  const root = capability.input_schema;

  /** Passwords and files are left out. */
  function storable(input) {
    const isFiles = (value) => [value].flat().some(isChosenFile);
    return input && replacing(masked(input, resolve(root, root), root), isFiles, () => undefined);
  }

  const draft = keep(`workbench ${capability.id} ${stringify(linkedInput ?? {})}`, () => {
    const { input, last } = read();
    const isKept = last?.job || last?.text?.length <= LONGEST_ANSWER;
    return { input: storable(input), last: isKept && { ...last, input: storable(last.input) } };
  });
  return draft ?? {};
}
