// What stood where a cut was made, read from the original message by the cut's record.

import { asText, own, parse, stringify } from "../../service/json.js";
import { plainText } from "./pieces.js";

const STEP = /\[(\d+|"(?:[^"\\]|\\.)*")\]|([^.[]+)/g;

/** `earlier` are the cuts before it in the same message. */
export function omittedText(cut, message, earlier) {
  const part = partAt(message, cut.location);
  const { path } = cut.location;
  if (path === undefined) {
    if (typeof part === "string") return stretch(part, cut);
    return part === message ? plainText(message) : plainText(part, true);
  }
  const value = inJson(part, path);
  if (value === undefined) return asText(part ?? "");
  if (typeof value === "string") return stretch(value, cut);
  if (cut.omitted.names) {
    const entries = cut.omitted.names.map((name) => [name, own(value, name)]);
    return stringify(Object.fromEntries(entries), 2);
  }
  if (cut.type !== "json_items" || !Array.isArray(value)) return stringify(value, 2);
  const place = stringify(cut.location);
  const passed = earlier
    .filter((each) => each.type === cut.type && stringify(each.location) === place)
    .reduce((sum, each) => sum + each.original_size.items, 0);
  const start = passed + (cut.kept.head?.items ?? cut.kept.items);
  const items = value.slice(start, start + cut.omitted.items);
  return items.map((item) => stringify(item)).join("\n");
}

function partAt(message, { field, tool_call_index, part_index, inner_index }) {
  if (tool_call_index !== undefined) {
    const call = message.tool_calls?.[tool_call_index];
    return call?.function?.arguments ?? call?.custom?.input;
  }
  if (field === undefined && part_index === undefined) return message;
  let part = own(message, field ?? "content");
  if (part_index !== undefined) part = own(part, part_index);
  if (field === undefined) return part;
  if (own(part, "type") === "tool_use") return stringify(part.input);
  if (own(part, "type") === "tool_result") part = part.content;
  if (inner_index !== undefined) part = own(part, inner_index);
  return own(part, "text") ?? part;
}

/** A record counts characters as Python does, so an emoji is one. */
function stretch(text, { kept, omitted }) {
  const { start_line, end_line, start_char, end_char } = omitted.position ?? {};
  if (start_line)
    return text
      .split("\n")
      .slice(start_line - 1, end_line)
      .join("\n");
  return [...text].slice(start_char ?? kept.chars ?? 0, end_char).join("");
}

function inJson(text, path) {
  try {
    const steps = [...path.matchAll(STEP)].map(([, inner, name]) => name ?? JSON.parse(inner));
    return steps.reduce(own, parse(text));
  } catch {
    return undefined;
  }
}
