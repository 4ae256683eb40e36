// The form, the same call on each transport, and the answer.

import { inputForViews } from "../results/hints.js";
import { problemView } from "../results/problem.js";
import { resultView } from "../results/result.js";
import { longText } from "../results/text.js";
import { send } from "../service/api.js";
import { stringify } from "../service/json.js";
import { exposureOf, requestFor } from "../service/request.js";
import { button, fill, h } from "../ui/dom.js";
import { duration, size } from "../ui/format.js";
import { askForToken } from "../ui/sign-in.js";
import { code, confirmed, copyButton, downloadButton, tabs } from "../ui/widgets.js";
import { callsPanel } from "./calls-panel.js";
import { clearFaults, reveal } from "./form.js";
import { inputPanel } from "./input-panel.js";

export function workbench(capability, catalog, given) {
  const input = inputPanel(capability, given?.input);
  const calls = callsPanel(capability, input.read, catalog.needs_token);
  const obstacle = whyNotRunnable(capability);
  const answer = h("section.answer", { "aria-label": "Result" });
  const status = h("p.unseen", { role: "status" });
  const runLabel = capability.kind === "command" ? "Run…" : "Run";
  const actions = obstacle
    ? h("p.muted", obstacle)
    : h("div.actions", h("button.primary", runLabel));
  const form = h("form.card.input", { onsubmit, onkeydown }, input.element, actions, status);
  let underWay = null;

  function onkeydown(event) {
    const isOneLine = event.target.matches(".one-line") && !event.shiftKey;
    if (event.key !== "Enter" || event.isComposing) return;
    if (!(isOneLine || event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit();
  }

  async function onsubmit(event) {
    event.preventDefault();
    // A newer query replaces an older one. A command is never sent twice by a slip.
    if (obstacle || (underWay && capability.kind === "command")) return;
    clearFaults(form);
    const value = input.read();
    if (value === undefined) return reveal(form.querySelector("[aria-invalid]"));
    if (capability.kind === "command" && !(await mayRun(capability, value))) return;
    underWay?.abort();
    await run(value);
  }

  async function run(value) {
    const call = (underWay = new AbortController());
    const started = performance.now();
    const cancel = button("Cancel", () => call.abort(), "button.quiet");
    fill(status);
    fill(answer, h("div.empty.row", h("span.spinner"), "Running…", cancel));
    const request = requestFor(capability, inputForViews(capability.view, value));
    const outcome = await send(request, call.signal).catch((error) => error);
    if (underWay !== call) return;
    underWay = null;
    if (call.signal.aborted) return fill(answer, h("p.empty", cancelled(capability)));
    if (outcome instanceof Error) return fail(outcome);
    const time = duration(performance.now() - started);
    fill(answer, answerPanel(capability, outcome, time, value, catalog));
    fill(status, `Answered in ${time}`);
    bringIntoView(answer);
  }

  async function fail(problem) {
    if (problem.status === 401) {
      await askForToken(answer, true);
      return fill(answer, h("p.empty", "Run it again with the new token."));
    }
    fill(answer, problemView(problem));
    const control = problem.field && input.blame(problem.field, problem.detail);
    if (control) reveal(control);
    else bringIntoView(answer);
  }

  form.addEventListener("input", calls.refresh);
  if (!obstacle) fill(answer, h("p.empty", "The result will appear here."));
  if (given?.runs && capability.kind === "query") setTimeout(() => form.requestSubmit());
  return h("div.workbench", form, h("div.stack", calls.element, answer));
}

function whyNotRunnable(capability) {
  if (!capability.runs) return `This capability is ${capability.stability}, so nothing runs it.`;
  if (exposureOf(capability, "http")) return null;
  return "This capability is not on HTTP, so this page cannot run it. Copy one of its other calls.";
}

function cancelled(capability) {
  return capability.kind === "command"
    ? "Cancelled. The command may already have made its change."
    : "Cancelled.";
}

function mayRun(capability, value) {
  const warning = h("p", "This is a command: it changes something. Its input is:");
  return confirmed(`Run ${capability.id}?`, [warning, code(stringify(value, 2))], "Run command");
}

function bringIntoView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  if (top > innerHeight * 0.75 || bottom < innerHeight * 0.25) element.scrollIntoView();
}

function answerPanel(capability, { value, text, cut }, time, input, catalog) {
  const call = { capability, catalog, input, cut };
  const panels = {
    Result: () => resultView(value, capability.output_schema, capability.view, call),
    JSON: () => longText(stringify(value, 2)),
  };
  const cost = h("span.note", `${time} · ${size(new Blob([text]).size)}`);
  const tools = [cost, copyButton(() => text), downloadButton(`${capability.id}.json`, text)];
  return h("div.card", tabs("The answer", panels, tools).element);
}
