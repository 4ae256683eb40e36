// A run's times as bars on one logarithmic axis, since transports differ by powers of ten.

import { h } from "../ui/dom.js";
import { duration, transportName } from "../ui/format.js";
import { badge } from "../ui/widgets.js";
import { CACHE_NOTE, isTime } from "./saved-run.js";

export function runChart(results, transports) {
  const times = results.flatMap((each) => [each.p50_ms, each.p95_ms]).filter(isTime);
  const low = Math.ceil(Math.log10(Math.min(...times))) - 1;
  const high = Math.floor(Math.log10(Math.max(...times))) + 1;
  const offset = (time) => `${(100 * (Math.log10(time) - low)) / (high - low)}%`;
  const ticks = Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index));
  const order = [...new Set([...transports, ...results.map((each) => each.transport)])];
  const place = (result) => order.indexOf(result.transport);

  function line(result) {
    const hasTail = isTime(result.p95_ms);
    const grid = { backgroundSize: `${100 / (high - low)}% 100%` };
    return h(
      "li",
      { class: `colour-${place(result) % 8}` },
      h("span.note", transportName(result.transport)),
      h(
        "span.lane",
        { style: grid, "aria-hidden": "true" },
        hasTail && h("span.tail", { style: { width: offset(result.p95_ms) } }),
        h("span.median", { style: { width: offset(result.p50_ms) } }),
      ),
      h(
        "span.bar-figures",
        h("strong", duration(result.p50_ms)),
        h("span.muted", hasTail && `p95 ${duration(result.p95_ms)}`),
      ),
    );
  }

  function group(members) {
    const [{ capability, case: name }] = members;
    const lines = members.toSorted((one, other) => place(one) - place(other)).map(line);
    const isCached = members.some((each) => each.cached === true);
    const mark = isCached && h("span", { title: CACHE_NOTE }, " ", badge("cached", "warn"));
    return h("section", h("h3", capability, h("span.note", name), mark), h("ul", lines));
  }

  const groups = Map.groupBy(results, (each) => JSON.stringify([each.capability, each.case]));
  const tick = (time) => h("span", { style: { left: offset(time) } }, duration(time));
  return h(
    "div.run-chart",
    h(
      "p.note",
      "A bar is the median, and its pale end the 95th percentile. The axis is logarithmic.",
    ),
    h("div.axis", { "aria-hidden": "true" }, h("div", ticks.map(tick))),
    [...groups.values()].map(group),
  );
}
