// A job: started without waiting, followed to its end, and cancelled on request.

import { contentOf, Problem, respond } from "../service/api.js";
import { fill, h } from "../ui/dom.js";
import { sentence, title } from "../ui/format.js";
import { progressView } from "./progress.js";

const RETRY_MILLISECONDS = 2000;

/** Gives the job's status, which `followJob` takes. */
export async function startJob(request, signal) {
  const headers = { ...request.headers, Prefer: "respond-async" };
  return (await contentOf(await respond({ ...request, headers }, signal))).value;
}

/** Gives its content, or null if it was cancelled. Its own error is thrown. */
export async function followJob(status, place, signal) {
  // The `Location` header would lack the prefix that a proxy has stripped.
  const path = `api/v1/${status.module}/outcome/${status.id}`;
  const progress = progressView("", "Cancel job", () => cancel().catch(warn));
  const warning = h("p.callout.warn", { role: "status", hidden: true });
  const about = ["Job ", h("code", status.id), " goes on if you leave this page."];
  progress.element.append(warning, h("p.note", about));
  fill(place, progress.element);

  function show({ state, progress: report, warning: text }) {
    progress.say(`${title(state)}…`);
    progress.stop.disabled = state === "cancelling";
    if (report) progress.report(report);
    warn(text && { detail: text });
  }

  function warn(problem) {
    warning.hidden = !problem;
    fill(warning, problem && sentence(problem.detail ?? problem.message));
  }

  async function cancel() {
    show((await contentOf(await respond({ method: "DELETE", path }))).value);
  }

  show(status);
  for (;;) {
    try {
      const response = await respond({ path, headers: { Prefer: "wait=1" } }, signal);
      const content = await contentOf(response);
      if (response.status !== 202) return content;
      show(content.value);
    } catch (error) {
      const state = error.headers?.get("x-job-state");
      if (state === "cancelled") return null;
      if (state || !isPassing(error)) throw error;
      warn({ detail: `the job may still be running, but ${error.detail}; trying again` });
      await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
    }
  }
}

function isPassing(error) {
  return error instanceof Problem && ["unavailable", "rate_limited"].includes(error.code);
}
