// Server-sent events of the data routes: `progress` about once a second, then one `result` or `error`.
// EventSource cannot POST, so the response of a fetch is parsed here.

import { postRequest } from "./api.js";
import { ApiError } from "./errors.js";

const INTERRUPTED_MESSAGE = "The connection closed before the result arrived.";

/** Yield the lines of a byte stream. The server ends every line with "\n". */
async function* readLines(stream) {
  const reader = stream.pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    // Split only the new chunk: a result is one line, which can span thousands of chunks.
    const lines = chunk.value.split("\n");
    lines[0] = partialLine + lines[0];
    partialLine = lines.pop();
    yield* lines;
  }
}

/** Return the stream's final event as {name, data}, or undefined if it has none. */
async function readFinalEvent(stream, onProgress) {
  let name, finalEvent;
  // Read to the end, because the server treats an early close as a cancellation.
  for await (const line of readLines(stream)) {
    if (line.startsWith("event: ")) name = line.slice("event: ".length);
    if (!line.startsWith("data: ")) continue;
    const data = JSON.parse(line.slice("data: ".length));
    if (name === "progress") onProgress(data);
    else finalEvent = { name, data };
  }
  return finalEvent;
}

/**
 * POST `body` (FormData or JSON) to a data route, and return its result.
 *
 * `onProgress` receives each {stage, fraction}. Aborting `signal` cancels the fit on the server.
 */
export async function postEventStream(route, body, signal, onProgress) {
  const response = await postRequest(route, body, signal, { accept: "text/event-stream" });
  const event = await readFinalEvent(response.body, onProgress).catch((cause) => {
    throw new Error(INTERRUPTED_MESSAGE, { cause });
  });
  if (!event) throw new Error(INTERRUPTED_MESSAGE);
  if (event.name === "error") throw ApiError.fromProblem(event.data, body);
  return event.data;
}
