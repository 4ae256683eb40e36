// A table that sorts, filters and pages.
// A column has `label`, `value(row)` and `render(value, row)`.

import { asText, isNumber } from "../service/json.js";
import { button, fill, h, scroller } from "../ui/dom.js";
import { paged } from "../ui/widgets.js";

const FEW_ROWS = 12;
const WIDE_COLUMN = 24;
const WORDS = new Intl.Collator("en", { numeric: true });

export function table(rows, columns) {
  const isNumeric = columns.map((column) =>
    rows.every((row) => column.value(row) == null || isNumber(column.value(row))),
  );
  const alignment = (index) => ({ class: isNumeric[index] && "number" });
  const heads = columns.map((column, index) => {
    const style = isNumeric[index] ? null : { minWidth: leastWidth(rows, column) };
    const attributes = { scope: "col", title: column.hint, style, ...alignment(index) };
    return h(
      "th",
      attributes,
      button(column.label, () => sortBy(index)),
    );
  });
  const body = h("tbody");
  const foot = h("div");
  const filter = h("input.filter", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter the rows",
    oninput: draw,
  });
  let sorted = rows;

  function sortBy(index) {
    // Of numbers, the largest are usually the ones looked for.
    const previous = heads[index].ariaSort;
    const isDescending = previous ? previous === "ascending" : isNumeric[index];
    const { value } = columns[index];
    sorted = rows.toSorted((a, b) => compare(value(a), value(b), isDescending ? -1 : 1));
    for (const head of heads) head.ariaSort = null;
    heads[index].ariaSort = isDescending ? "descending" : "ascending";
    draw();
  }

  function rowView(row) {
    return h(
      "tr",
      columns.map((each, index) => h("td", alignment(index), each.render(each.value(row), row))),
    );
  }

  function draw() {
    const wanted = filter.value.toLowerCase();
    const matches = (row) =>
      columns.some((each) =>
        asText(each.value(row) ?? "")
          .toLowerCase()
          .includes(wanted),
      );
    const found = wanted ? sorted.filter(matches) : sorted;
    fill(foot, paged(body, found, rowView), !found.length && h("p.muted.pager", "No row matches."));
  }

  draw();
  const grid = h("table", h("thead", h("tr", heads)), body);
  return h("div.table", rows.length > FEW_ROWS && filter, scroller("Table", grid), foot);
}

/** Text may break anywhere, so a crowded table would squeeze it to a few letters a line. */
function leastWidth(rows, column) {
  const lengths = rows.slice(0, 2 * FEW_ROWS).map((row) => asText(column.value(row) ?? "").length);
  return `${Math.min(WIDE_COLUMN, Math.max(...lengths) + 6)}ch`;
}

/** Absent values go last, whatever the direction. */
function compare(one, other, direction) {
  if (one == null || other == null) return (one == null) - (other == null);
  if (isNumber(one) && isNumber(other)) return direction * ((one > other) - (one < other));
  return direction * WORDS.compare(asText(one), asText(other));
}
