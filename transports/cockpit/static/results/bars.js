// The hint `bars`: each item's value, against its limit. Both are the server's own figures.

import { asText, at, isNumber } from "../service/json.js";
import { h } from "../ui/dom.js";
import { exact } from "../ui/format.js";
import { paged } from "../ui/widgets.js";

export function barsView(items, hint, result) {
  const figure = (value) => (isNumber(value) ? value : null);
  const bars = items.map((item) => {
    const limit = at(item, hint.limit);
    return {
      label: asText(at(item, hint.label) ?? "–"),
      value: figure(at(item, hint.value)),
      limit: figure(limit === undefined ? at(result, hint.limit) : limit),
    };
  });
  const longest = bars.reduce(
    (most, bar) => Math.max(most, Number(bar.value), Number(bar.limit)),
    0,
  );
  const list = h("ul.bars");
  const pager = paged(list, bars, (bar) => barView(bar, longest));
  const words = (path) => path.split(".").at(-1).replaceAll("_", " ");
  const legend = h(
    "p.row.legend",
    h("span.key.value", words(hint.value)),
    bars.some((bar) => bar.limit !== null) && h("span.key.limit", words(hint.limit)),
  );
  return h("div", legend, list, pager);
}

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
      limit !== null && h("span.muted", ` ${isOver ? "over" : "of"} ${exact(limit)}`),
    ),
  );
}
