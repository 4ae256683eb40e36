// What a person typed, as a value. A number that cannot be sent as it was meant is an error.

import { parse } from "../service/json.js";

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/;
// Results show 500,000, so people type it so.
const GROUPED = /^-?[1-9]\d{0,2}([,_ ])\d{3}(\1\d{3})*$/;

export class Unreadable extends Error {}

export function readScalar(text, type) {
  if (type === "string") return text;
  const word = text.trim();
  if (type === "boolean") {
    if (word === "true" || word === "false") return word === "true";
    throw new Unreadable(`“${word}” is neither true nor false.`);
  }
  if (type === "integer" && GROUPED.test(word)) return parse(word.replace(/[,_ ]/g, ""));
  const literal = word.replace(/^\+/, "").replace(/^(-?)\./, (_, sign) => `${sign}0.`);
  if (!NUMBER.test(literal)) {
    const wanted = type === "integer" ? "a whole number, such as 1200" : "a number, such as 1200.5";
    throw new Unreadable(`“${word}” is not ${wanted}.`);
  }
  // Half the world writes a thousand as 1.000.
  if (type === "integer" && /\.\d+$/.test(literal))
    throw new Unreadable(`“${word}” is not a whole number. Write it without a point.`);
  return readJson(literal);
}

/** Texts take a line each. Other items may also be set apart as in `[1, 2]` or `1 2`. */
export function readList(text, type) {
  if (type === "string") return text.split("\n").filter((line) => line !== "");
  const words = text.replace(/^\s*\[(.*)\]\s*$/s, "$1").split(/[\s,;]+/);
  return words.filter(Boolean).map((word) => readScalar(word, type));
}

export function readJson(text) {
  try {
    JSON.parse(text, (_, value, context) => {
      if (typeof value === "number" && context && isChanged(context.source, value))
        throw new Unreadable(`${context.source} cannot be sent exactly. It would become ${value}.`);
      return value;
    });
    return parse(text);
  } catch (error) {
    if (error instanceof Unreadable) throw error;
    throw new Unreadable(`This is not JSON: ${error.message}`);
  }
}

/** An integer of any length is kept exact. Any other number must survive as a float. */
function isChanged(source, value) {
  if (/^-?\d+$/.test(source)) return false;
  if (!Number.isFinite(value)) return true;
  const digitsOf = (number) => number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
  const typed = digitsOf(source);
  const rounded = value.toExponential(Math.min(Math.max(typed.length - 1, 0), 100));
  return typed !== digitsOf(String(value)) && typed !== digitsOf(rounded);
}
