// A saved benchmark run, from the server or from a person's disk.

import { isRecord } from "../service/json.js";
import { Unreadable } from "../ui/typed.js";

const FORMAT_VERSION = 1;
const REMEDY = "Make one with `bench run --save FILE`.";

export const CACHE_NOTE =
  "It declares a cache: a process that lasts answers the samples from that.";

/** A Windows shell's `>` writes UTF-16. The decoder drops a BOM. */
export async function readRunFile(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8";
  try {
    return JSON.parse(new TextDecoder(encoding).decode(bytes));
  } catch {
    throw new Unreadable(`The file is not JSON. ${REMEDY}`);
  }
}

/** The results that have a median. */
export function resultsOf(run) {
  if (run?.version > FORMAT_VERSION) {
    const versions = `format ${run.version}, and this page reads ${FORMAT_VERSION}`;
    throw new Unreadable(`The run has ${versions}. Upgrade majordomus to see it.`);
  }
  if (!Array.isArray(run?.results))
    throw new Unreadable(`The file has no list of results. ${REMEDY}`);
  const results = run.results.filter(isMeasured);
  if (!results.length) throw new Unreadable(`The run has no measured target to show. ${REMEDY}`);
  return results;
}

export function failuresOf(run) {
  return Array.isArray(run.failures) ? run.failures.filter(isRecord) : [];
}

/** What a reader should know before trusting the figures. */
export function notesOn(run, fingerprint) {
  const isText = (value) => typeof value === "string";
  return [
    isText(run.started) && run.started.slice(0, 10),
    isText(run.commit) && `commit ${run.commit.slice(0, 10)}`,
    run.quick === true && "a quick run, with few samples",
    isText(run.fingerprint) && run.fingerprint !== fingerprint && "the registry has changed since",
  ].filter(Boolean);
}

function isMeasured(result) {
  if (!isRecord(result)) return false;
  const names = [result.capability, result.transport, result.case];
  return names.every((each) => typeof each === "string") && isTime(result.p50_ms);
}

export function isTime(value) {
  return Number.isFinite(value) && value > 0;
}
