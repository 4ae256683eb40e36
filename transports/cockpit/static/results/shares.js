// The hint `shares`: how one amount was spent, as one bar in several colours.

import { asText, isNumber } from "../service/json.js";
import { h } from "../ui/dom.js";
import { exact, percent } from "../ui/format.js";
import { valueAt, wordsOf } from "./paths.js";

// All but the red one, which would read as a limit that fails.
const COLOURS = [0, 1, 2, 3, 4, 6, 7];

export function sharesView({ hint, items, find }) {
  const shares = items
    .map((item) => ({ label: valueAt(item, hint.label), value: valueAt(item, hint.value) }))
    .filter(({ value }) => isNumber(value) && value > 0)
    .map(({ label, value }, index) => ({
      label: asText(label ?? "–"),
      value: Number(value),
      colour: `colour-${COLOURS[index % COLOURS.length]}`,
    }));
  const spent = shares.reduce((sum, share) => sum + share.value, 0);
  const limit = isNumber(find(hint.limit)) ? Number(find(hint.limit)) : null;
  const isOver = limit !== null && spent > limit;
  const whole = Math.max(spent, limit);
  const key = ({ label, value, colour }) =>
    h(
      "li.key",
      { class: colour },
      label,
      " ",
      h("strong", exact(value)),
      ` ${percent(value, whole)}`,
    );
  const piece = ({ value, colour }) =>
    h("span", { class: colour, style: { width: `${(100 * value) / whole}%` } });
  return h(
    isOver ? "div.shares.over" : "div.shares",
    h(
      "p",
      h("strong", exact(spent)),
      limit !== null && ` ${isOver ? "over" : "of"} ${exact(limit)}`,
      ` ${wordsOf(hint.value)}`,
    ),
    h("div.stacked-bar", { "aria-hidden": "true" }, shares.map(piece)),
    h("ul.row.legend", shares.map(key)),
  );
}
