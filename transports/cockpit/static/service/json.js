// JSON that keeps integers past 2^53 exact, as the server does.

export function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, context) => {
    const isRounded = typeof value === "number" && !Number.isSafeInteger(value);
    return isRounded && /^-?\d+$/.test(context?.source) ? BigInt(context.source) : value;
  });
}

export function parseOrUndefined(text) {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

export function stringify(value, indent) {
  const exact = (_, each) => (typeof each === "bigint" ? JSON.rawJSON(String(each)) : each);
  return JSON.stringify(value, exact, indent);
}

/** A copy in which each part that `isChosen` has become what `change` makes of it. */
export function replacing(value, isChosen, change) {
  if (isChosen(value)) return change(value);
  if (isScalar(value)) return value;
  const inner = (each) => replacing(each, isChosen, change);
  if (Array.isArray(value)) return value.map(inner);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, inner(each)]));
}

export const isNumber = (value) => typeof value === "number" || typeof value === "bigint";
export const isScalar = (value) => value === null || typeof value !== "object";
export const isRecord = (value) => !isScalar(value) && !Array.isArray(value);

/** Only an own key: a field may be named `constructor`. */
export function own(record, key) {
  return !isScalar(record) && Object.hasOwn(record, key) ? record[key] : undefined;
}

/** The value at a path with dots, or undefined. */
export function at(value, path) {
  return typeof path === "string" ? path.split(".").reduce(own, value) : undefined;
}

/** As a flag or a query key says it. */
export function asText(value) {
  return typeof value === "string" ? value : stringify(value);
}
