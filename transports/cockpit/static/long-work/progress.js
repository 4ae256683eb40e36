// A call under way: what it is doing, how far it is, and the button that ends it.

import { button, fill, h } from "../ui/dom.js";
import { exact, percent } from "../ui/format.js";

export function progressView(state, action, onAction) {
  const heading = h("span", state);
  const bar = h("progress", { "aria-label": "Progress", hidden: true });
  const about = h("p.note", { hidden: true });
  const stop = button(action, onAction);
  const head = h("div.row.apart", h("span.row", h("span.spinner"), heading), stop);
  return {
    element: h("div.card.under-way", head, bar, about),
    stop,
    say: (text) => heading.textContent !== text && fill(heading, text),
    /** Takes what the handler has last reported. */
    report({ done, total, message }) {
      bar.hidden = !(total > 0);
      if (total > 0) Object.assign(bar, { max: Number(total), value: Number(done) });
      const share = total > 0 ? ` of ${exact(total)} (${percent(bar.value, bar.max)})` : "";
      fill(about, exact(done) + share, message && ` · ${message}`);
      about.hidden = false;
    },
  };
}
