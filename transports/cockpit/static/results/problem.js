// An error of the service: its cause, its remedy and its data.

import { h } from "../ui/dom.js";
import { badge } from "../ui/widgets.js";
import { resultView } from "./result.js";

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
