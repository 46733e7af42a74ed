// The outcome of a failed run. It replaces the previous cards, so that no stale result stays visible.

import { ApiError, InputRequired } from "../requests/errors.js";
import { relabelMessage } from "../settings/messages.js";
import { findFieldByPointer, makeSuggestionChoice } from "../settings/settings.js";

const makeErrorCard = (text) => ({ title: "No result", text, variant: "error" });

function describeApiError(apiError, view, activeFields) {
  const fields = view.groups.flatMap((group) => group.fields);
  const fieldErrors = apiError.errors
    .map(({ pointer, detail }) => ({
      field: findFieldByPointer(activeFields, pointer),
      text: relabelMessage(detail, fields),
    }))
    .filter(({ field }) => field);
  const [first] = fieldErrors;
  const message = first
    ? `${first.field.messageLabel ?? first.field.label}: ${first.text}`
    : relabelMessage(apiError.message, fields);
  if (first) first.choice = makeSuggestionChoice(fields, apiError);
  return {
    phase: first ? "invalid" : "failed",
    message,
    fieldErrors,
    cards: [makeErrorCard(message), ...apiError.cards],
  };
}

/** Return the outcome {phase, message, cards, ...} of a run that threw `error`. */
export function describeError(error, view, activeFields) {
  if (error instanceof ApiError) return describeApiError(error, view, activeFields);
  if (!(error instanceof InputRequired))
    return { phase: "failed", message: error.message, cards: [makeErrorCard(error.message)] };
  const cards = [{ ...error.card, variant: "question" }];
  return { phase: "question", message: error.message, cards };
}
