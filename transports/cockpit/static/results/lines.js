// Lines of code, with their numbers and their matches. A line has `text`, `number` and `spans`.

import { button, fill, h } from "../ui/dom.js";
import { counted, exact } from "../ui/format.js";

// Laying out a whole large file at once would freeze the page.
const FIRST_LINES = 400;
const LONGEST_LINE = 5000;

export function linesOf(text) {
  return text === "" ? [] : text.replace(/\r?\n$/, "").split(/\r?\n/);
}

export function linesView(lines) {
  const widest = lines.reduce((most, line) => Math.max(most, line.number ?? 0), 0);
  const box = h("div.code", { tabindex: 0, role: "group", "aria-label": "Code" });
  box.style.setProperty("--digits", String(widest).length);
  const count = h("span.muted");
  const more = button("Show more", () => showUpTo(shown * 4), "button.quiet");
  const control = h("p.row.pager", count, more);
  let shown = 0;

  function showUpTo(end) {
    for (; shown < Math.min(end, lines.length); shown += 1) {
      box.append(lineView(lines[shown], lines[shown - 1]));
    }
    fill(count, `${exact(shown)} of ${exact(lines.length)} lines`);
    control.hidden = shown === lines.length;
  }

  showUpTo(FIRST_LINES);
  return h("div", box, control);
}

/** The style sheet draws the number, so that it is no part of what a person selects. */
function lineView({ text, number, spans = [] }, before) {
  const skips = before?.number != null && number > before.number + 1;
  const characters = [...text];
  const kept = characters.slice(0, LONGEST_LINE);
  const pieces = [];
  let done = 0;
  for (const [start, end] of spans) {
    if (start < done) continue;
    pieces.push(kept.slice(done, start).join(""), h("mark", kept.slice(start, end).join("")));
    done = end;
  }
  const rest = characters.length - kept.length;
  return h(
    skips ? "div.line.skips" : "div.line",
    { "data-number": number },
    h(
      "code",
      pieces,
      kept.slice(done).join(""),
      rest > 0 && h("span.muted", ` … and ${counted(rest, "more character")}`),
    ),
  );
}
