// A conversation after its cuts, in the order of the one before them.

const WHOLE_MESSAGE = ["message_dropped", "message_summarized"];

export const isCut = (record) => Boolean(record?.location && record.kept && record.omitted);
export const isWhole = (cut) => WHOLE_MESSAGE.includes(cut.type);

/** The record of a note or a summary that was put inside a message. */
export const isInsertion = (cut) => cut.omitted.chars === 0 && cut.marker !== "";

/**
 * Each turn is one of these:
 * - `{gone}`: the indexes of neighbouring messages that went, with their `cuts`
 * - `{message, index, cuts}`: a message that stayed, with its place in `originals`
 * - `{message, isNote}`: a message that was added to stand for those that went
 */
export function turnsOf(messages, originals, cuts) {
  const cutsAt = Map.groupBy(cuts, (cut) => cut.location.message_index);
  const went = originals.map((original, index) => hasGone(original, cutsAt.get(index) ?? []));
  const markers = [...new Set(cuts.filter(isWhole).map((cut) => cut.marker))].filter(Boolean);
  const turns = [];
  let added = messages.length - went.filter((each) => !each).length;
  let next = 0;

  function isNote({ content }, original, own) {
    if (added <= 0 || typeof content !== "string" || content === original.content) return false;
    return !own.some(isInsertion) && markers.some((marker) => content.startsWith(marker));
  }

  originals.forEach((original, index) => {
    const own = cutsAt.get(index) ?? [];
    if (went[index]) {
      if (!turns.at(-1)?.gone) turns.push({ gone: [], cuts: [] });
      turns.at(-1).gone.push(index);
      turns.at(-1).cuts.push(...own);
      return;
    }
    for (; next < messages.length && isNote(messages[next], original, own); added -= 1) {
      turns.push({ message: messages[next++], cuts: [], isNote: true });
    }
    if (next < messages.length) turns.push({ message: messages[next++], index, cuts: own });
  });
  return [...turns, ...messages.slice(next).map((message) => ({ message, cuts: [] }))];
}

function hasGone(original, cuts) {
  const whole = cuts.filter(isWhole);
  const isOfAll = ({ location }) => location.field === undefined && !("part_index" in location);
  if (cuts.some((cut) => isOfAll(cut) && (isWhole(cut) || cut.marker === ""))) return true;
  if (!whole.length || !Array.isArray(original.content)) return false;
  // Anthropic's results go one by one, and all else that their message holds goes as one.
  const results = original.content.filter((block) => block?.type === "tool_result").length;
  return whole.length >= results + (results < original.content.length);
}
