// The expected errors that end a run without a result.

/** A rejected request. `problem` is its RFC 9457 problem document. */
export class ApiError extends Error {
  /** Partial results that are valid for the same settings. */
  cards = [];

  constructor(problem, requestBody) {
    super(problem.detail);
    this.errors = problem.errors ?? [];
    this.suggestion = problem.suggestion;
    this.table = problem.table;
    this.group = problem.group;
    this.remedies = problem.remedies ?? [];
    this.requestBody = requestBody;
  }

  /** An upload that is too large is an error of its file. */
  static fromProblem(problem, requestBody) {
    const isOversizedUpload = problem.status === 413 && requestBody instanceof FormData;
    return isOversizedUpload ? ApiError.fromPointer("/file", problem.detail) : new ApiError(problem, requestBody);
  }

  static fromPointer(pointer, detail) {
    return new ApiError({ detail, errors: [{ pointer, detail }] });
  }
}

/** The run needs a choice from the user. `card` offers it. */
export class InputRequired extends Error {
  constructor(card) {
    super(card.title);
    this.card = card;
  }
}

/** A handler for `Promise.catch` that returns an ApiError and rethrows any other error. */
export function catchApiError(error) {
  if (error instanceof ApiError) return error;
  throw error;
}
