// The benchmark matrix, its coverage, and a saved run.

import { keep } from "../service/kept.js";
import { button, fill, h, scroller } from "../ui/dom.js";
import { counted, duration, exact, inline, transportName } from "../ui/format.js";
import { Unreadable } from "../ui/typed.js";
import { badge } from "../ui/widgets.js";
import { runChart } from "./run-chart.js";
import { CACHE_NOTE, failuresOf, notesOn, readRunFile, resultsOf } from "./saved-run.js";

const NO_RUN =
  "No run is saved. Make one with `bench run --save FILE`, then open it here, " +
  "or name it in the setting `bench.saved_run`.";

export function benchmarksPage({ coverage, targets, fingerprint, saved }, catalog) {
  const matrixPlace = h("div");
  const chartPlace = h("div");
  const source = h("span.note");
  let opened = keep("opened run", () => opened);
  const close = button("Close", closeRun, "button.quiet");
  const picker = h("input", {
    type: "file",
    accept: ".json,application/json",
    hidden: true,
    onchange,
  });

  function showNoRun(content) {
    fill(source);
    close.hidden = true;
    fill(chartPlace, content);
    fill(matrixPlace, matrix(targets, coverage, [], [], catalog.transports));
  }

  function showFault(error) {
    if (!(error instanceof Unreadable)) throw error;
    opened = null;
    showNoRun(h("p.callout.bad", { role: "alert" }, inline(error.message)));
  }

  function showRun(run, origin) {
    const results = resultsOf(run);
    fill(source, [origin, ...notesOn(run, fingerprint)].join(" · "));
    close.hidden = !opened;
    fill(chartPlace, runChart(results, catalog.transports));
    fill(matrixPlace, matrix(targets, coverage, results, failuresOf(run), catalog.transports));
  }

  function draw() {
    try {
      if (opened) showRun(opened.run, opened.name);
      else if (saved.run) showRun(saved.run, "From the server");
      else if (saved.fault) throw new Unreadable(saved.fault);
      else showNoRun(h("p.empty", inline(NO_RUN)));
    } catch (error) {
      showFault(error);
    }
  }

  async function openRun(file) {
    opened = { run: await readRunFile(file), name: file.name };
    draw();
  }

  function closeRun() {
    opened = null;
    draw();
  }

  function onchange() {
    const [file] = picker.files;
    if (file) openRun(file).catch(showFault);
    picker.value = "";
  }

  draw();
  return h(
    "div.stack",
    h(
      "header.page-head",
      h(
        "div",
        h("h1", "Benchmarks"),
        h("p.muted", "Each case of each capability, on every transport that it declares."),
      ),
    ),
    h("section.card", h("h2", "Coverage"), coverageFacts(coverage), matrixPlace),
    h(
      "section.card",
      h(
        "div.row.apart",
        h("div.row", h("h2", "Saved run"), source, close),
        button("Open a run…", () => picker.click()),
        picker,
      ),
      chartPlace,
    ),
  );
}

function coverageFacts({ required, covered, missing, waived }) {
  const figures = {
    Required: required,
    Covered: covered,
    Missing: missing.length,
    Waived: waived.length,
  };
  const tile = ([name, figure]) => h("div", h("dt", name), h("dd", exact(figure)));
  return h("dl.facts", Object.entries(figures).map(tile));
}

function matrix(targets, coverage, results, failures, transports) {
  const key = (each) => JSON.stringify([each.capability, each.case, each.transport]);
  const medians = new Map(results.map((each) => [key(each), each]));
  const failed = new Set(failures.map(key));
  const byCase = (each) => JSON.stringify([each.capability, each.case]);
  const byCapability = (each) => each.capability;

  function measured(target) {
    if (failed.has(key(target))) return badge("failed", "bad");
    const result = medians.get(key(target));
    if (!result) return h("span.yes", "covered");
    return [
      duration(result.p50_ms),
      result.cached === true && h("span", { title: CACHE_NOTE }, " *"),
    ];
  }

  function rows(entries, grouping, cell) {
    return [...Map.groupBy(entries, grouping).values()].map((group) => {
      const [first] = group;
      const cells = transports.map((name) => {
        const entry = group.find((each) => each.transport === name);
        return h("td.number", entry ? cell(entry) : h("span.muted", { title: "Not exposed" }, "–"));
      });
      const link = h("a", { href: `#/capabilities/${first.capability}` }, first.capability);
      const about = first.case ?? h("span.muted", first.reason);
      return h("tr", h("th", { scope: "row" }, link), h("td", about), cells);
    });
  }

  const heads = transports.map((name) => h("th.number", { scope: "col" }, transportName(name)));
  const body = h(
    "tbody",
    rows(coverage.missing, byCapability, () => badge("missing", "bad")),
    rows(targets, byCase, measured),
    rows(coverage.waived, byCapability, () => badge("waived")),
  );
  const timed = targets.filter((target) => medians.has(key(target))).length;
  const head = h(
    "tr",
    h("th", { scope: "col" }, "Capability"),
    h("th", { scope: "col" }, "Case"),
    heads,
  );
  return [
    scroller("Benchmark matrix", h("table.matrix", h("thead", head), body)),
    timed > 0 &&
      h("p.note.pager", `The saved run gives the median of ${counted(timed, "target")}.`),
    results.some((each) => each.cached === true) && h("p.note", `* ${CACHE_NOTE}`),
  ];
}
