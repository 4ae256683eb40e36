// A message of any of the three formats, as who speaks and the pieces of what they say.

import { asText, isRecord, own, stringify } from "../../service/json.js";

const SPEECH_FIELDS = ["reasoning_content", "reasoning", "summary", "content", "refusal"];

export function speakerOf(message) {
  const [role, type] = [own(message, "role"), String(own(message, "type") ?? "message")];
  if (typeof role !== "string") {
    return type.endsWith("_output") ? "tool" : /call|reasoning/.test(type) ? "assistant" : type;
  }
  const { content } = message;
  const isResult = (block) => own(block, "type") === "tool_result";
  const onlyAnswers = Array.isArray(content) && content.length > 0 && content.every(isResult);
  return onlyAnswers || role === "function" ? "tool" : role.toLowerCase();
}

/** Each has `text`, and may have a `label`. It `isCode` unless a person or a model said it. */
export function piecesOf(message) {
  if (!isRecord(message)) return [{ text: asText(message), isCode: true }];
  if (!("role" in message) && "output" in message) return contentPieces(message.output, true);
  if (!("role" in message) && "name" in message) return [callPiece(message)];
  const isResult = speakerOf(message) === "tool";
  const said = SPEECH_FIELDS.flatMap((field) =>
    contentPieces(message[field], isResult).map((piece) =>
      field === "content" ? piece : { ...piece, label: field.replace("_content", "") },
    ),
  );
  const calls = [message.tool_calls, message.function_call].flat().filter(isRecord);
  const pieces = [...said, ...calls.map((call) => callPiece(call.function ?? call.custom ?? call))];
  return pieces.length || "role" in message ? pieces : [otherPiece(message)];
}

function contentPieces(content, isCode) {
  if (content == null || content === "") return [];
  if (typeof content === "string") return [{ text: content, isCode }];
  if (Array.isArray(content)) return content.flatMap((block) => contentPieces(block, isCode));
  const type = String(own(content, "type") ?? "");
  if (typeof content.text === "string") return [{ text: content.text, isCode }];
  if (type === "tool_result") return contentPieces(content.content, true);
  if (type === "thinking") return [{ label: "thinking", text: asText(content.thinking ?? "") }];
  if (type.endsWith("tool_use")) return [callPiece(content)];
  if (own(content, "stdout") != null) return contentPieces([content.stdout, content.stderr], true);
  return [otherPiece(content)];
}

function callPiece({ name, arguments: given, input }) {
  return { label: `calls ${name}`, text: asText(given ?? input ?? ""), isCode: true };
}

/** Such as an image, or sealed reasoning, whose bytes would tell a reader nothing. */
function otherPiece(value) {
  const abridged = stringify(value).replace(/[\w+/=-]{200,}/g, (run) => `${run.slice(0, 24)}…`);
  const type = own(value, "type");
  return { label: typeof type === "string" ? type : null, text: abridged, isCode: true };
}

/** All of a message, or of one of its blocks, as one text. */
export function plainText(value, isBlock = false) {
  const pieces = isBlock ? contentPieces(value) : piecesOf(value);
  return pieces.map(({ label, text }) => (label ? `${label}: ${text}` : text)).join("\n\n");
}
