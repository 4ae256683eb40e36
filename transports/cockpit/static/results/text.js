// Long text, and the hint `text`: a text that is there to be taken elsewhere.

import { button, disclosure, fill, h } from "../ui/dom.js";
import { counted, exact, size } from "../ui/format.js";
import { code, copyButton, downloadButton } from "../ui/widgets.js";
import { linesOf } from "./lines.js";

const FIRST_CHARACTERS = 50_000;

export function textView({ hint, find, call }) {
  const text = String(find(hint.text) ?? "");
  if (text === "") return h("p.muted", "The text is empty.");
  const tools = textTools(text, fileNameOf(call));
  tools.firstChild.className = "primary";
  const amount = `${counted(linesOf(text).length, "line")}, ${size(new Blob([text]).size)}`;
  return h(
    "div.takeaway",
    tools,
    disclosure(`Show the text (${amount})`, () => longText(text)),
  );
}

export const fileNameOf = (call) => `${call.capability?.id ?? "result"}.txt`;

export function textTools(text, fileName) {
  return h(
    "p.row.text-tools",
    copyButton(() => text, "Copy text"),
    downloadButton(fileName, text, "Download text", "application/octet-stream"),
  );
}

/** Laying out megabytes of text would freeze the page, so more is added only on request. */
export function longText(text) {
  const box = code(null);
  const count = h("span.muted");
  const more = button("Show more", () => showUpTo(shown * 4), "button.quiet");
  const control = h("p.row.pager", count, more);
  let shown = 0;

  function showUpTo(end) {
    shown = Math.min(end, text.length);
    fill(box, text.slice(0, shown));
    fill(count, `${exact(shown)} of ${exact(text.length)} characters`);
    control.hidden = shown === text.length;
  }

  showUpTo(FIRST_CHARACTERS);
  return h("div.long-text", box, control);
}
