// The hint `link`: a value leads to another capability, with that one's form filled in.

import { isRecord, isScalar, parse, stringify } from "../service/json.js";
import { h } from "../ui/dom.js";

// By the record or list that holds a value, then by its key. So a link follows its value into any
// table or view, and goes when the result does.
const addresses = new WeakMap();
let followed = null;

export function addLinks({ hint, items, result, find, call }) {
  if (!call.catalog?.capabilities.some((each) => each.id === hint.to)) return;
  const places = items
    ? items.map((item, index) => (hint.label === "." ? [items, index] : [item, hint.label]))
    : [[result, hint.label]];
  places.forEach(([holder, key], index) => {
    if (isScalar(holder)) return;
    const input = filled(hint.fill, (path) => find(path, items?.[index]));
    if (!addresses.has(holder)) addresses.set(holder, new Map());
    addresses.get(holder).set(key, addressOf(hint.to, input));
  });
}

/** `input`, with each field of `filling` set from its path, or left out if that leads nowhere. */
export function filled(filling, find, input = {}) {
  const entries = Object.entries(filling).map(([name, path]) => [name, find(path)]);
  const isGiven = ([, value]) => value != null && !(Array.isArray(value) && !value.length);
  const whole = { ...input, ...Object.fromEntries(entries) };
  return Object.fromEntries(Object.entries(whole).filter(isGiven));
}

export function addressOf(id, input) {
  const query = new URLSearchParams({ input: stringify(input) });
  return `#/capabilities/${encodeURIComponent(id)}?${query}`;
}

/** The content as a link, if the value at this key has one. */
export function linked(holder, key, content) {
  const href = addresses.get(holder)?.get(key);
  return href ? linkTo(href, content) : content;
}

export function linkTo(href, content) {
  return h("a", { href, onclick: () => (followed = href) }, content);
}

/**
 * The `input` that an address gives a form, if it gives one. A query `runs` at once only if its
 * link was clicked in a result: an address from elsewhere must not act with this tab's token.
 */
export function givenByAddress(query) {
  try {
    const input = parse(query.get("input") ?? "");
    return isRecord(input) ? { input, runs: followed === location.hash } : undefined;
  } catch {
    return undefined;
  }
}
