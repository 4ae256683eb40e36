// Requests to the service that served this page, with the token of this tab.

import { isRecord, parse } from "./json.js";

/** The service's root, whatever prefix it is mounted under. */
export const BASE = new URL("../../../", import.meta.url).href;

const TOKEN_KEY = `majordomus token ${BASE}`;

export class Problem extends Error {
  constructor({ code, detail, field, remedy, data }, status) {
    super(detail);
    Object.assign(this, { code, detail, field, remedy, data, status });
  }
}

// A browser may forbid storage. The token then lasts as long as the page.
let token = storedToken();

function storedToken() {
  return stored((storage) => storage.getItem(TOKEN_KEY));
}

function stored(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

export function setToken(value) {
  token = value;
  stored((storage) => (value ? storage.setItem(TOKEN_KEY, value) : storage.removeItem(TOKEN_KEY)));
}

/** Takes up the tab's token, and says whether another page had changed it. */
export function refreshToken() {
  const before = token;
  token = storedToken();
  return token !== before;
}

export function authorization() {
  return token ? { Authorization: `Bearer ${token}` } : {};
}

/** The answer's value and text, or a thrown Problem. `path` is relative to the root. */
export async function send({ method = "GET", path, body }, signal) {
  const headers = { ...authorization(), ...(body && { "Content-Type": "application/json" }) };
  let response, text;
  try {
    response = await fetch(BASE + path, { method, headers, body, signal, cache: "no-store" });
    text = await response.text();
  } catch (error) {
    if (signal?.aborted) throw error;
    const remedy = "check that it is still running, then try again";
    throw new Problem({ code: "unavailable", detail: "the server did not answer", remedy });
  }
  const value = parseOrUndefined(text);
  if (response.ok && value !== undefined)
    return { value, text, cut: response.headers.get("x-result-cut") };
  if (isRecord(value) && typeof value.detail === "string")
    throw new Problem(value, response.status);
  const detail = `the answer has status ${response.status}, and is not the service's JSON`;
  const remedy = "a proxy may have answered in its place; look at the proxy's log";
  throw new Problem({ code: "unavailable", detail, remedy }, response.status);
}

export async function get(path) {
  return (await send({ path })).value;
}

function parseOrUndefined(text) {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}
