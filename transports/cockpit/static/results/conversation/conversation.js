// The hint `conversation`: messages as they now are, with each gap in its place.

import { stringify } from "../../service/json.js";
import { button, fill, h } from "../../ui/dom.js";
import { counted } from "../../ui/format.js";
import { copyButton, paged } from "../../ui/widgets.js";
import { valueAt } from "../paths.js";
import { gapInMessage, gapOfMessages } from "./gaps.js";
import { piecesOf, speakerOf } from "./pieces.js";
import { isCut, isInsertion, turnsOf } from "./turns.js";

const MOST_TURNS = 500;
const LONG_TEXT = { lines: 12, characters: 900 };

export function conversationView({ hint, items, result, call }) {
  const cuts = valueAt(result, hint.cuts);
  const given = valueAt(call.input, hint.original);
  const isKnown = Array.isArray(cuts) && cuts.every(isCut) && Array.isArray(given);
  const originals = isKnown ? given : items;
  const turns = turnsOf(items, originals, isKnown ? cuts : []);
  const list = h("ul.conversation");
  const view = (turn) =>
    turn.gone ? h("li", gapOfMessages(turn, originals)) : messageView(turn, originals[turn.index]);
  // The gaps are what a reader came for, so only a very long conversation comes in pages.
  const pager = turns.length > MOST_TURNS && paged(list, turns, view);
  if (!pager) fill(list, turns.map(view));
  const outcome = h("span.muted", isKnown && !cuts.length && "Nothing was cut.");
  const copy = copyButton(() => stringify(items, 2), "Copy messages");
  return [h("p.row.apart", outcome, copy), list, pager];
}

function messageView({ message, index, cuts, isNote }, original) {
  const pieces = piecesOf(message);
  const places = placesOf(cuts, pieces);
  const standIn = (cut, text) =>
    isInsertion(cut)
      ? noteView(text)
      : gapInMessage(cut, original, cuts.slice(0, cuts.indexOf(cut)));

  function pieceView(piece) {
    const { text, label, isCode } = piece;
    const parts = [];
    let done = 0;
    for (const { cut, start, end } of places.filter((place) => place.piece === piece)) {
      parts.push(said(text.slice(done, start), isCode), standIn(cut, text.slice(start, end)));
      done = end;
    }
    return [label && h("p.note", label), parts, said(text.slice(done), isCode)];
  }

  // What left no marker, such as thinking, is told of first.
  const unplaced = cuts.filter((cut) => !places.some((place) => place.cut === cut));
  const speaker = speakerOf(message);
  return h(
    speaker === "user" ? "li.turn.of-user" : "li.turn",
    h("p.speaker", `${speaker} `, h("span.muted", isNote ? "added" : String(index ?? ""))),
    h(
      "div.said",
      unplaced.map((cut) => standIn(cut, cut.marker)),
      isNote ? noteView(message.content) : pieces.map(pieceView),
    ),
  );
}

/** Where each cut's marker stands. Cuts with the same marker take its places in turn. */
function placesOf(cuts, pieces) {
  const places = [];
  for (const cut of cuts.filter((each) => each.marker)) {
    const place = pieces
      .values()
      .flatMap((piece) => occurrences(cut, piece))
      .find(isFree);
    if (place) places.push(place);
  }

  function isFree({ piece, start, end }) {
    return !places.some((each) => each.piece === piece && each.start < end && start < each.end);
  }

  return places.sort((one, other) => one.start - other.start);
}

function* occurrences(cut, piece) {
  const { marker } = cut;
  // In JSON, the marker of keys is one more member, and any other is a string or inside one.
  const spellings =
    cut.type === "json_keys"
      ? [marker.slice(1, -1).replace(": ", ":")]
      : [...(cut.location.path === undefined ? [] : [stringify(marker)]), marker];
  for (const text of spellings) {
    let start = piece.text.indexOf(text);
    for (; start >= 0; start = piece.text.indexOf(text, start + text.length)) {
      yield { cut, piece, start, end: start + text.length };
    }
  }
}

function noteView(text) {
  return h("div.stand-in", h("p.note", "Added, to stand for what was cut"), said(text, true));
}

/** A long text starts folded, so that the gaps around it stay in sight. */
function said(whole, isCode) {
  const text = whole.replace(/^\n+|\n$/g, "");
  if (text.trim() === "") return null;
  const start = text.split("\n", LONG_TEXT.lines).join("\n").slice(0, LONG_TEXT.characters);
  const element = h(isCode ? "p.words.mono" : "p.words", text);
  if (start.length > text.length - LONG_TEXT.characters / 3) return element;
  element.textContent = `${start.toWellFormed()} `;
  const unfold = () => (element.textContent = text);
  const label = `Show ${counted(text.length - start.length, "more character")}`;
  element.append(button(label, unfold, "button.quiet"));
  return element;
}
