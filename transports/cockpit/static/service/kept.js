// The state of the pages, kept in the tab across a reload.

import { tabStore } from "./storage.js";

const PREFIX = "kept ";
const readers = new Map();

function save() {
  for (const [name, read] of readers) tabStore.set(PREFIX + name, read());
}

addEventListener("pagehide", save);
// A phone may discard a hidden page without another event.
document.addEventListener("visibilitychange", () => document.hidden && save());

/** Gives what was kept under `name`, and keeps what `read` gives when the page is left. */
export function keep(name, read) {
  const before = readers.has(name) ? readers.get(name)() : tabStore.get(PREFIX + name);
  readers.set(name, read);
  return before;
}

export function forgetKept() {
  readers.clear();
  tabStore.clear(PREFIX);
}
