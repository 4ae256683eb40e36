// The form, the same call on each transport, and the answer.

import { send } from "./api.js";
import { Unreadable } from "./controls.js";
import { button, fill, h, uniqueId } from "./dom.js";
import { clearFaults, fieldsEditor, jsonEditor, reveal } from "./form.js";
import { duration, short, transportName } from "./format.js";
import { stringify } from "./json.js";
import { problemView } from "./problem.js";
import { exposureOf, requestFor } from "./request.js";
import { resultView } from "./result.js";
import { askForToken } from "./sign-in.js";
import * as snippets from "./snippets.js";
import { longText } from "./values.js";
import { code, confirmed, copyButton, downloadButton, tabs } from "./widgets.js";

export function workbench(capability, needsToken) {
  const input = inputPanel(capability);
  const calls = callsPanel(capability, input.read, needsToken);
  const obstacle = whyNotRunnable(capability);
  const answer = h("section.answer", { "aria-label": "Result" });
  const status = h("p.unseen", { role: "status" });
  const runLabel = capability.kind === "command" ? "Run…" : "Run";
  const actions = obstacle ? h("p.muted", obstacle) : h("button.primary", runLabel);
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
    const outcome = await send(requestFor(capability, value), call.signal).catch((error) => error);
    if (underWay !== call) return;
    underWay = null;
    if (call.signal.aborted) return fill(answer, h("p.empty", cancelled(capability)));
    if (outcome instanceof Error) return fail(outcome);
    const time = duration(performance.now() - started);
    fill(answer, answerPanel(capability, outcome, time));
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
  if (element.getBoundingClientRect().top > innerHeight * 0.75) element.scrollIntoView();
}

/** `read` gives undefined while a field holds what cannot be read; that field then says why. */
function inputPanel(capability) {
  const cases = capability.cases.filter((each) => each.input);
  const featured = new Set(cases.flatMap((each) => Object.keys(each.input)));
  const fields = fieldsEditor(capability.input_schema, featured);
  const whole = jsonEditor();
  const place = h("div", fields.element);
  const toggle = button("Edit as JSON", switchEditor, "button.quiet");
  let editor = fields;

  function read() {
    try {
      return editor.read();
    } catch (error) {
      if (error instanceof Unreadable) return undefined;
      throw error;
    }
  }

  function switchEditor() {
    const value = read();
    if (value === undefined) return reveal(place.querySelector("[aria-invalid]"));
    editor = editor === fields ? whole : fields;
    editor.write(value);
    fill(place, editor.element);
    fill(toggle, editor === fields ? "Edit as JSON" : "Edit as fields");
  }

  fields.write(cases[0]?.input ?? {});
  const hasFields = Object.keys(capability.input_schema.properties ?? {}).length > 0;
  const element = [
    h("div.row.apart", h("h2", "Input"), hasFields && toggle),
    hasFields && cases.length > 0 && casePicker(cases, (value) => editor.write(value)),
    hasFields ? place : h("p.muted", "It takes no input."),
  ];
  return { element, read, blame: (path, message) => editor.blame(path, message) };
}

function casePicker(cases, write) {
  const label = h("span.note", { id: uniqueId() }, "Fill from");

  function pick(event, input) {
    write(input);
    event.target.dispatchEvent(new Event("input", { bubbles: true }));
  }

  const chips = cases.map(({ name, input }) => button(name, (event) => pick(event, input), "button.chip"));
  return h("div.row.chips", { role: "group", "aria-labelledby": label.id }, label, chips);
}

function callsPanel(capability, read, needsToken) {
  const panel = (transport, write) => () => {
    if (!exposureOf(capability, transport)) {
      return h("p.muted", `It is not exposed on ${transportName(transport)}.`);
    }
    const input = read();
    return input ? code(write(capability, input, needsToken)) : h("p.muted", "Mend the input first.");
  };
  const panels = {
    curl: panel("http", snippets.curl),
    CLI: panel("cli", snippets.cli),
    Python: panel("direct", snippets.python),
    MCP: panel("mcp", snippets.mcp),
  };
  const offered = Object.entries(panels);
  // The first tab should hold a call, so the absent ones go last.
  const isAbsent = (name) => ({ curl: "http", CLI: "cli" })[name] && panels[name]().matches("p");
  offered.sort(([one], [other]) => Boolean(isAbsent(one)) - Boolean(isAbsent(other)));
  const copy = copyButton(() => view.panel.querySelector("pre")?.textContent ?? "");
  const view = tabs("The call", Object.fromEntries(offered), copy);
  return { element: h("section.card.calls", { "aria-label": "The call" }, view.element), refresh: view.refresh };
}

function answerPanel(capability, { value, text }, time) {
  const panels = {
    Result: () => resultView(value, capability.output_schema, capability.view),
    JSON: () => longText(stringify(value, 2)),
  };
  const size = h("span.note", `${time} · ${short(new Blob([text]).size / 1000)} kB`);
  const tools = [size, copyButton(() => text), downloadButton(`${capability.id}.json`, text)];
  return h("div.card", tabs("The answer", panels, tools).element);
}
