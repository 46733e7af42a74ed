// A file in memory, with the server's cached responses for it. The URL contains only its token.

import { formatFormCommand } from "../requests/curl.js";
import { ApiError, catchApiError } from "../requests/errors.js";

// A view sends at most two requests per run: an initial one and a refinement.
const MAX_CACHED_RESPONSES = 2;
const tablesByToken = new Map();

function makeFormData(fields) {
  const form = new FormData();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values ?? []].flat()) form.append(name, value instanceof Table ? value.file : value);
  }
  return form;
}

/** An uploaded or simulated file. */
export class Table {
  /** The sheets, columns and first row names, as last reported by the server. */
  preview;
  /** The feature or unit names that the view offers for selection. */
  suggestions;
  /** The last accepted upload, with the cached responses for its data. */
  #parsed;
  /** The last {key, response} of `uploadWithRequest`. */
  #lastUpload;

  constructor(file, token = `${Date.now().toString(36)}${tablesByToken.size}`) {
    this.file = file;
    this.token = token;
    tablesByToken.set(token, this);
  }

  static fromToken(token) {
    return tablesByToken.get(token);
  }

  /** Represent the file by its token in cache keys. */
  toJSON() {
    return this.token;
  }

  /** Load `preview` from a tally response or its error. Return false if the file is unreadable. */
  async loadPreview(session, { member, sheet, encoding, header_row } = {}) {
    const form = makeFormData({ file: this.file, member, sheet, encoding, header_row });
    const outcome = await session.fetch(`Reading ${this.file.name}`, "tally", form).catch(catchApiError);
    this.preview = outcome.table ?? outcome.data?.source ?? {};
    return Boolean(this.preview.columns) || outcome.errors?.[0]?.pointer !== "/file";
  }

  /** Return {data, source}. The file is uploaded only if the reader `options` have changed. */
  async read(session, route, options, request) {
    const key = JSON.stringify([route, options]);
    if (this.#parsed?.key !== key) {
      const requestJson = JSON.stringify(request);
      const response = await this.#upload(session, route, {
        ...options,
        request: requestJson,
        return_data: request && true,
      });
      const { data, source = data.source } = response;
      this.#parsed = { key, data, source, responses: [{ requestJson, response }] };
    }
    this.preview = this.#parsed.source;
    return this.#parsed;
  }

  /** Return {response, data, source}. A new `request` is sent as JSON with the parsed data. */
  async fetchResult(session, label, route, options, request) {
    const requestJson = JSON.stringify(request);
    session.recordCommand(label, () =>
      formatFormCommand(route, makeFormData({ file: this, ...options, request: requestJson })),
    );
    const parsed = await this.read(session, route, options, request);
    const cached = parsed.responses.find((item) => item.requestJson === requestJson);
    const response = cached?.response ?? (await session.fetch(label, route, { ...request, data: parsed.data }));
    parsed.responses = [{ requestJson, response }, ...parsed.responses.filter((item) => item !== cached)].slice(
      0,
      MAX_CACHED_RESPONSES,
    );
    return { ...parsed, response };
  }

  /** Return the response to `request`. The file is uploaded with every new request, with any extra form `fields`. */
  async uploadWithRequest(session, label, route, options, request, fields) {
    const commandFields = { ...options, request: JSON.stringify(request) };
    session.recordCommand(label, () => formatFormCommand(route, makeFormData({ file: this, ...commandFields })));
    const key = JSON.stringify([route, commandFields]);
    if (this.#lastUpload?.key !== key)
      this.#lastUpload = { key, response: await this.#upload(session, route, { ...commandFields, ...fields }) };
    this.preview = this.#lastUpload.response.source;
    return this.#lastUpload.response;
  }

  async #upload(session, route, fields) {
    try {
      return await session.fetch(`Reading ${this.file.name}`, route, makeFormData({ file: this, ...fields }));
    } catch (error) {
      // With two files, the error does not identify the file that its preview describes.
      const hasSecondFile = Object.values(fields).some((value) => value instanceof Table);
      if (error instanceof ApiError && error.table && !hasSecondFile) this.preview = error.table;
      throw error;
    }
  }
}
