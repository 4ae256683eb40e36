// An input as the HTTP request that carries it.

import { asText, isScalar, own, stringify } from "./json.js";

const WHOLE_INPUT = "_input";
// In a path, this stands for a value that the rest of the input has.
const ELSEWHERE = "-";

export function exposureOf(capability, transport) {
  return capability.exposures.find((each) => each.transport === transport && each.address);
}

/** The texts of a flag or a query key that say exactly this value, or null if there are none. */
export function textsOf(capability, name, value) {
  const isSayable = (each) => isScalar(each) && each !== null;
  switch (own(capability.calling.spellings, name)) {
    case "scalar":
      return isSayable(value) ? [asText(value)] : null;
    case "repeated":
      return Array.isArray(value) && value.length && value.every(isSayable)
        ? value.map(asText)
        : null;
    case "json":
      return [stringify(value)];
    default:
      return null;
  }
}

/** `path` is relative to the service's root. */
export function requestFor(capability, input) {
  const [method, template] = exposureOf(capability, "http").address.split(" ");
  const rest = new Map(Object.entries(input));
  const path = template.slice(1).replace(/\{([^{}]+)\}/g, (_, name) => {
    const [text] = textsOf(capability, name, rest.get(name) ?? null) ?? [];
    // Browsers and proxies rewrite dots and slashes in a path, escaped or not.
    if (!text || /^(-|\.\.?)$|[/\\\p{Cc}]/u.test(text)) return ELSEWHERE;
    rest.delete(name);
    return encode(text);
  });
  if (method !== "GET" && method !== "DELETE") {
    return { method, path, body: stringify(Object.fromEntries(rest)) };
  }
  const query = queryFor(capability, [...rest]);
  return { method, path: query ? `${path}?${query}` : path };
}

function queryFor(capability, fields) {
  const pairs = [];
  const unsayable = [];
  for (const [name, value] of fields) {
    const texts = textsOf(capability, name, value);
    if (texts) pairs.push(...texts.map((text) => [name, text]));
    else unsayable.push([name, value]);
  }
  if (unsayable.length) pairs.push([WHOLE_INPUT, stringify(Object.fromEntries(unsayable))]);
  return pairs.map((pair) => pair.map(encode).join("=")).join("&");
}

function encode(text) {
  return encodeURIComponent(text.toWellFormed());
}
