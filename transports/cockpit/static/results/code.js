// The hint `code`: the text of a file, or a list of places in files.

import { isNumber } from "../service/json.js";
import { disclosure, h } from "../ui/dom.js";
import { counted } from "../ui/format.js";
import { paged } from "../ui/widgets.js";
import { linesOf, linesView } from "./lines.js";
import { linked } from "./links.js";
import { sentence, valueAt } from "./paths.js";
import { fileNameOf, textTools } from "./text.js";

const OWN_NUMBER = /^ *(\d+): ?/;

export function codeView({ hint, items, result, find, call }) {
  const excerpts = (items ?? [result]).map((item) => excerptOf(item, hint, find));
  if (!items) {
    const [{ text, path, lines }] = excerpts;
    const name = path?.split("/").at(-1) ?? fileNameOf(call);
    const head = h("div.row.apart", heading(excerpts[0], hint), textTools(text, name));
    return h("div.excerpt", head, lines.length ? linesView(lines) : h("p.muted", "It is empty."));
  }
  const list = h("ul.excerpts");
  const isExplained = typeof hint.say === "string";
  const shown = isExplained ? excerpts : byFile(excerpts);
  const view = (excerpt) =>
    h(
      "li.excerpt",
      heading(excerpt, hint),
      isExplained ? explained(excerpt, hint, find, excerpt === shown[0]) : linesView(excerpt.lines),
    );
  const pager = paged(list, shown, view);
  if (isExplained) return [list, pager];
  return [textTools(asGrepPrints(shown), fileNameOf(call)), list, pager];
}

function excerptOf(item, hint, find) {
  const listAt = (key) => [valueAt(item, hint[key])].filter(Array.isArray).flat();
  const text = String(valueAt(item, hint.text) ?? "");
  const [path, line] = [find(hint.path, item), valueAt(item, hint.line)];
  const [before, after] = [listAt("before"), listAt("after")];
  // An empty line can match too.
  const own = text === "" && hint.items ? [""] : linesOf(text);
  const first = (isNumber(line) ? Number(line) : 1) - before.length;
  const isNumbered = find(hint.numbered, item);
  const lines = [...before, ...own, ...after].map((each, index) =>
    isNumbered ? withOwnNumber(String(each)) : { text: String(each), number: first + index },
  );
  if (own.length) lines[before.length].spans = listAt("spans").filter(Array.isArray);
  return { item, text, lines, path: typeof path === "string" ? path : null };
}

function withOwnNumber(text) {
  const found = text.match(OWN_NUMBER);
  return found ? { text: text.slice(found[0].length), number: Number(found[1]) } : { text };
}

/** Neighbours in one file become one excerpt, in which a line that both hold stands once. */
function byFile(excerpts) {
  const files = [];
  for (const excerpt of excerpts) {
    if (excerpt.path === null || files.at(-1)?.path !== excerpt.path) {
      files.push({ ...excerpt, byNumber: new Map() });
    }
    const { byNumber } = files.at(-1);
    for (const line of excerpt.lines) {
      const key = line.number ?? Symbol();
      if (line.spans || !byNumber.has(key)) byNumber.set(key, line);
    }
  }
  const inOrder = (lines) => [...lines.values()].sort((a, b) => a.number - b.number);
  return files.map((file) => ({ ...file, lines: inOrder(file.byNumber) }));
}

function heading({ item, path }, hint) {
  return h("p.path", path !== null && h("code", linked(item, hint.path, path)));
}

/** The reasons are the overview, so only the first excerpt starts open. */
function explained({ item, lines }, hint, find, isOpen) {
  const [first, last] = [lines[0].number, lines.at(-1).number];
  const isRange = first < last && last - first + 1 === lines.length;
  const summary = isRange ? `Lines ${first}–${last}` : counted(lines.length, "line");
  const details = disclosure(summary, () => linesView(lines));
  details.open = isOpen;
  const why = sentence(hint.say, (path) => find(path, item));
  return [h("p.note.why", why), details];
}

function asGrepPrints(files) {
  const printed = (path, { number, text, spans }) =>
    `${[path, number, text].filter((each) => each != null).join(spans ? ":" : "-")}\n`;
  return files.flatMap(({ path, lines }) => lines.map((line) => printed(path, line))).join("");
}
