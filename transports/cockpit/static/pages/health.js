// Whether the server behind a mounted module answered when it was last asked.

import { get } from "../service/api.js";
import { h } from "../ui/dom.js";
import { sentence } from "../ui/format.js";
import { badge } from "../ui/widgets.js";

const STATES = {
  up: ["mount is up", "good"],
  down: ["mount is down", "bad"],
  idle: ["mount not yet contacted"],
};

export function healthBadge({ state }) {
  return badge(...(STATES[state] ?? [state]));
}

export function healthFault({ error }) {
  return error ? h("p.callout.bad.message", sentence(error)) : null;
}

/** Brings `catalog.health` up to date. If that fails, the last known state stays. */
export async function refreshHealth(catalog) {
  if (!Object.keys(catalog.health).length) return;
  catalog.health = await get("cockpit/health.json").catch(() => catalog.health);
}
