// The hints `bars` and `meters`: each item's value, against its limit. Both are the server's own
// figures. Bars share one scale. Meters may differ in their units, so each has its own.

import { asText, isNumber } from "../service/json.js";
import { h } from "../ui/dom.js";
import { exact, title } from "../ui/format.js";
import { paged } from "../ui/widgets.js";
import { linked } from "./links.js";
import { valueAt, wordsOf } from "./paths.js";

export function barsView({ hint, items, find }) {
  const bars = items.map((item) => barOf(item, hint, find));
  const longest = bars.reduce((most, bar) => Math.max(most, lengthOf(bar)), 0);
  const list = h("ul.bars");
  const pager = paged(list, bars, (bar) => barView(bar, longest));
  const legend = h(
    "p.row.legend",
    h("span.key.value", wordsOf(hint.value)),
    bars.some((bar) => bar.limit !== null) && h("span.key.limit", wordsOf(hint.limit)),
  );
  return h("div", legend, list, pager);
}

export function metersView({ hint, items, result, find }) {
  const bars = (items ?? [result]).map((item) => barOf(item, hint, find));
  const list = h("ul.bars.meters");
  return [list, paged(list, bars, (bar) => barView(bar, lengthOf(bar)))];
}

function barOf(item, hint, find) {
  const figure = (value) => (isNumber(value) ? value : null);
  const name = hint.label ? (valueAt(item, hint.label) ?? "–") : title(wordsOf(hint.value));
  return {
    label: linked(item, hint.label, asText(name)),
    value: figure(valueAt(item, hint.value)),
    limit: figure(find(hint.limit, item)),
  };
}

const lengthOf = (bar) => Math.max(Number(bar.value), Number(bar.limit));

function barView({ label, value, limit }, longest) {
  const width = (amount) => ({
    style: { width: `${(100 * Math.max(0, Number(amount))) / (longest || 1)}%` },
  });
  const isOver = limit !== null && value > limit;
  return h(
    isOver ? "li.over" : "li",
    h("span.bar-label", label),
    h(
      "span.bar",
      { "aria-hidden": "true" },
      limit !== null && h("span.limit", width(limit)),
      value > 0 && h("span.value", width(value)),
    ),
    h(
      "span.bar-figures",
      h("strong", value === null ? "–" : exact(value)),
      limit !== null && h("span.muted", ` ${isOver ? "exceeds" : "of"} ${exact(limit)}`),
    ),
  );
}
