// Server-sent events from a response. `EventSource` can send neither a token nor a body.

/** Yields the events of each chunk as a list of `{name, data}`. */
export async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    rest += chunk.value;
    if (!chunk.value.includes("\n")) continue;
    const blocks = rest.split("\n\n");
    rest = blocks.pop();
    yield blocks.flatMap(eventIn);
  }
}

/** A comment is no event. */
function eventIn(block) {
  const [, name = "", data] = block.match(/^(?:event: (\w+)\n)?data: (.*)$/s) ?? [];
  return data === undefined ? [] : [{ name, data }];
}
