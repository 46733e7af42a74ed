// The requests of one run of a view. Each is recorded when sent, so the displayed commands match the requests.

import { describeProgress } from "../page/progress-bar.js";
import { postRequest } from "./api.js";
import { formatJsonCommand, formatLoopCommand } from "./curl.js";
import { postEventStream } from "./event-stream.js";

// These routes respond with an event stream, which reports progress and has a larger work limit.
const DATA_ROUTES = new Set(["tally", "forecast", "diversity", "occurrence", "factorization", "survival", "wear"]);

/** A cancellable group of requests with progress reporting. */
export class RequestSession {
  /** Whether the run was superseded or stopped. */
  cancelled = false;
  #controller = new AbortController();
  #commands = new Map();
  #onProgress;

  /** `onProgress(label, fraction)` receives no fraction if the duration of a step is unknown. */
  constructor(onProgress) {
    this.#onProgress = onProgress;
  }

  /** Formatted lazily, because only a response shows whether an API key is required. */
  get commands() {
    return [...this.#commands].map(([label, format]) => ({ label, text: format() }));
  }

  cancel() {
    this.cancelled = true;
    this.abortRequests();
  }

  abortRequests() {
    this.#controller.abort();
  }

  /** Record a command. A later command with the same `label` replaces it. */
  recordCommand(label, format) {
    this.#commands.set(label, format);
  }

  /** Send a request without recording a command. */
  fetch(label, route, body) {
    this.#reportProgress(label);
    return this.#fetchJson(label, route, body);
  }

  fetchRecorded(label, route, body) {
    this.recordCommand(label, () => formatJsonCommand(route, body));
    return this.fetch(label, route, body);
  }

  /** Send one request for each of `values`, concurrently. */
  fetchEach(label, route, values, makeBody) {
    this.recordCommand(label, () => formatLoopCommand(route, values, makeBody));
    this.#reportProgress(label);
    let completedCount = 0;
    return Promise.all(
      values.map(async (value) => {
        const response = await this.#fetchJson(label, route, makeBody(value));
        this.#reportProgress(label, ++completedCount / values.length);
        return response;
      }),
    );
  }

  /** Return the total mass of each draw. CSV has one line per draw, which gives the progress. */
  async fetchTotalMasses(label, body) {
    const route = "sample?format=csv";
    this.recordCommand(label, () => formatJsonCommand(route, body));
    this.#reportProgress(label);
    const response = await postRequest(route, body, this.#controller.signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    const cells = [];
    let partialLine = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const lines = (partialLine + chunk.value).split("\n");
      partialLine = lines.pop();
      for (const line of lines) cells.push(Number(line.split(",")[1]));
      this.#reportProgress(label, (cells.length - 1) / body.draws);
    }
    return cells.slice(1);
  }

  #reportProgress(label, fraction) {
    if (!this.#controller.signal.aborted) this.#onProgress(label, fraction);
  }

  async #fetchJson(label, route, body) {
    const { signal } = this.#controller;
    const onEvent = (event) => this.#reportProgress(...describeProgress(label, event));
    try {
      if (DATA_ROUTES.has(route)) return await postEventStream(route, body, signal, onEvent);
      return await (await postRequest(route, body, signal)).json();
    } finally {
      // A superseded run must receive neither a response nor an ApiError.
      signal.throwIfAborted();
    }
  }
}
