// The form's call as curl, CLI, Python and MCP.

import { exposureOf } from "../service/request.js";
import { h } from "../ui/dom.js";
import { transportName } from "../ui/format.js";
import { code, copyButton, tabs } from "../ui/widgets.js";
import { cli, curl, mcp, python } from "./snippets.js";

const CALLS = [
  { label: "curl", transport: "http", write: curl },
  { label: "CLI", transport: "cli", write: cli },
  { label: "Python", transport: "direct", write: python },
  { label: "MCP", transport: "mcp", write: mcp },
];

export function callsPanel(capability, readInput, needsToken) {
  function panel({ transport, write }) {
    const input = readInput();
    if (!input) return h("p.muted", `Mend the input to see the ${transportName(transport)} call.`);
    return code(write(capability, input, needsToken));
  }

  const exposed = CALLS.filter(({ transport }) => exposureOf(capability, transport));
  const panels = Object.fromEntries(exposed.map((call) => [call.label, () => panel(call)]));
  const copy = copyButton(() => view.panel.querySelector("pre")?.textContent ?? "");
  const view = tabs("The call", panels, copy);
  const element = h("section.card.calls", { "aria-label": "The call" }, view.element);
  return { element, refresh: view.refresh };
}
