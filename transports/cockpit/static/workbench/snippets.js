// One call, written out for each transport. Every value is quoted, so that text stays text.

import { BASE } from "../service/api.js";
import { isScalar, stringify } from "../service/json.js";
import { exposureOf, requestFor, textsOf } from "../service/request.js";

const WIDTH = 76;

/** A word for a POSIX shell. */
function quoted(word) {
  return /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

function shellLines(parts) {
  const line = parts.join(" ");
  return line.length <= WIDTH ? line : parts.join(" \\\n  ");
}

export function curl(capability, input, needsToken) {
  const { method, path, body } = requestFor(capability, input);
  const start = method === "GET" ? "curl" : `curl -X ${method}`;
  const parts = [`${start} ${quoted(BASE + path)}`];
  if (needsToken) parts.push('-H "Authorization: Bearer $TOKEN"');
  if (body) parts.push("-H 'Content-Type: application/json'", `--data-raw ${quoted(body)}`);
  return shellLines(parts);
}

export function cli(capability, input) {
  const { address, bindings } = exposureOf(capability, "cli");
  const parts = [[...capability.calling.program.map(quoted), address].join(" ")];
  const unsayable = [];
  for (const [name, value] of Object.entries(input)) {
    const flags = Object.keys(bindings).filter((key) => key[0] === "-" && bindings[key] === name);
    const words = flags.length ? flagsFor(capability, name, value, flags) : null;
    if (words) parts.push(...words);
    else unsayable.push([name, value]);
  }
  if (!unsayable.length) return shellLines(parts);
  const rest = stringify(Object.fromEntries(unsayable));
  return `${shellLines([...parts, "--input -"])} <<'JSON'\n${rest}\nJSON`;
}

function flagsFor(capability, name, value, [flag, negation]) {
  if (negation) return typeof value === "boolean" ? [value ? flag : negation] : null;
  const texts = textsOf(capability, name, value);
  // A terminal would act on a pasted control character, and JSON spells it out.
  if (!texts || texts.some((text) => /\p{Cc}/u.test(text))) return null;
  if (capability.calling.piped.includes(name) && texts.includes("-")) return null;
  return texts.map((text) => `${flag}${text.startsWith("-") ? "=" : " "}${quoted(text)}`);
}

export function python(capability, input) {
  const file = capability.calling.registry_file;
  const given = Object.keys(input).length ? `, ${literal(input, "    ", 40)}` : "";
  return [
    "from majordomus import Registry",
    "",
    `with Registry.load(${file ? stringify(file) : ""}) as registry:`,
    `    result = registry.call(${stringify(capability.id)}${given})`,
  ].join("\n");
}

/** A Python literal. JSON's strings and numbers are Python's too. */
function literal(value, indent, room) {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (isScalar(value)) return stringify(value);
  const inner = `${indent}    `;
  const item = (each) => literal(each, inner, WIDTH - inner.length);
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  const items = Array.isArray(value)
    ? value.map(item)
    : Object.entries(value).map(([key, each]) => `${stringify(key)}: ${item(each)}`);
  const line = items.join(", ");
  if (!line || (line.length <= room && !line.includes("\n"))) return open + line + close;
  return `${open}\n${items.map((each) => `${inner}${each},\n`).join("")}${indent}${close}`;
}

export function mcp(capability, input) {
  const params = { name: exposureOf(capability, "mcp").address, arguments: input };
  return stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }, 2);
}
