// The hint `incomplete`: a plain word that the result is not all there is, and the way to the rest.

import { isRecord } from "../service/json.js";
import { h } from "../ui/dom.js";
import { linesOf } from "./lines.js";
import { addressOf, filled, linkTo } from "./links.js";
import { sentence } from "./paths.js";

export function incompleteView({ hint, find, call }) {
  const sign = find(hint.when);
  const shown = find(hint.shown);
  const count = typeof shown === "string" ? linesOf(shown).length : (shown?.length ?? shown);
  const holds = hint.shown ? sign > count : Array.isArray(sign) ? sign.length : sign;
  if (!holds) return null;
  const id = call.capability?.id;
  const href = id && isRecord(hint.next) && addressOf(id, filled(hint.next, find, call.input));
  return incompleteNotice(sentence(hint.say, find), href && [" ", linkTo(href, "Read on")]);
}

export function incompleteNotice(...words) {
  return h("p.callout.warn.incomplete", h("strong", "Not everything is here. "), words);
}
