// An error of the service: its cause, its remedy and its data.

import { h } from "./dom.js";
import { resultView } from "./result.js";
import { badge } from "./widgets.js";

export function problemView({ code, detail, field, remedy, data, status }) {
  return h(
    "div.stack",
    h(
      "div.callout.bad",
      { role: "alert" },
      h(
        "p.row",
        badge(code ?? "error", "bad"),
        field && h("code", field),
        status && h("span.note", `HTTP ${status}`),
      ),
      h("p.message", detail),
      remedy && h("p.remedy", remedy),
    ),
    data && h("div.card", resultView(data, {}, [])),
  );
}
