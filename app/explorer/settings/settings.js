// Converts URL state to a request, and maps an API error to its field.
//
// A field has a `name` in the URL, a `label`, an `initial` text and any of:
//   pointer         the JSON pointer of its value in the request, after `convert` if it has one
//   errorPointers   other pointers whose errors it displays
//   messageLabel    its name in messages, if that differs from the label
//   read            extracts its value from a request, if a pointer cannot
//   options         {value: label}
//   optionDetails   {value: description}, for the buttons of the layout question
//   type            text, name, names (one per line), lines or file; by default a number
//   integer, fraction, exclusiveMin, exclusiveMax, min, max   constraints on a number
//   suggestions     the names in its menu
//   slider          {low, high, step}; logarithmic without a step
//   resets          the names of the settings that a change of this one invalidates
//   question        the prompt shown if the field is required and empty
//   getQuestionChoices   returns the choices that follow the columns in that prompt
//   getKey          for names: a new name replaces the selected one that has the same key
//   repeatable      for a name: whether a remedy can append further names
//   getAlternatives returns the choices to offer in addition to the remedies of an ApiError about it
//   action          {label, changes}: a button below the input
//   fileName        for a file: the name of the loaded file, which replaces the hint
//   when, disabled, optional, hint, placeholder
// Properties in DYNAMIC_PROPERTIES may be functions of (the texts of the preceding fields, the view's context).

import { formatExact, formatExactPercent, parseNumber } from "../formatting.js";
import { ApiError } from "../requests/errors.js";

const DYNAMIC_PROPERTIES = ["when", "disabled", "options", "suggestions", "hint", "placeholder", "initial", "fileName"];

const splitPointer = (pointer) => pointer.split("/").slice(1);

/** Return the value at the JSON `pointer` in `body`, or undefined. */
export const getValueAt = (body, pointer) => splitPointer(pointer).reduce((node, key) => node?.[key], body);

/** Return the non-empty lines of `text`. */
export const splitLines = (text = "") => text.split("\n").filter(Boolean);

/** Return a field whose name is the last segment of `pointer`. */
export const defineField = (pointer, label, initial, overrides) => ({
  name: splitPointer(pointer).at(-1),
  pointer,
  label,
  initial,
  ...overrides,
});

/** Return the active fields, each with its `text`. `context` contains at least the URL's `state`. */
export function resolveFields(fields, context) {
  const texts = {};
  return fields.flatMap((declared) => {
    const field = { ...declared };
    for (const key of DYNAMIC_PROPERTIES) if (typeof field[key] === "function") field[key] = field[key](texts, context);
    if (field.when === false) return [];
    const isAllowed = (text) => text !== undefined && (!field.options || Object.hasOwn(field.options, text));
    texts[field.name] = [context.state[field.name], field.initial ?? "", ...Object.keys(field.options ?? {})].find(
      isAllowed,
    );
    return [{ ...field, text: texts[field.name] }];
  });
}

function validateNumber(
  value,
  {
    text,
    integer,
    fraction,
    exclusiveMin = -Infinity,
    exclusiveMax = Infinity,
    min = exclusiveMin,
    max = exclusiveMax,
  },
) {
  const format = fraction ? formatExactPercent : formatExact;
  if (Number.isNaN(value) && text.includes(",")) return "Write decimals with a point, as in 2.5.";
  if (!Number.isFinite(value)) return fraction ? "Give a fraction, such as 5% or 0.05." : "Give a number.";
  if (!fraction && text.includes("%")) return "Give a plain number, with no % sign.";
  if (integer && !Number.isInteger(value)) return "Give a whole number.";
  if (fraction && !(value > 0 && value < 1)) return "Give a fraction above 0% and below 100%, such as 5% or 0.05.";
  if (value <= exclusiveMin) return `Give a number above ${format(exclusiveMin)}.`;
  if (value >= exclusiveMax) return `Give a number below ${format(exclusiveMax)}.`;
  if (value < min) return `Give at least ${format(min)}.`;
  return value > max ? `Give at most ${format(max)}.` : undefined;
}

function parseSetting(field) {
  const { text, type, options } = field;
  if (text.trim() === "" && (field.optional || options || type)) return undefined;
  if (type === "names" || type === "lines" || field.repeatable) return splitLines(text);
  if (type || options) return field.convert ? field.convert(text) : text;
  const value = parseNumber(text);
  const message = validateNumber(value, field);
  if (message) throw ApiError.fromPointer(field.pointer, message);
  return field.convert ? field.convert(value) : value;
}

/** Parse resolved `fields` into a request body. Throws an ApiError for an invalid value. */
export function buildRequest(fields) {
  const request = {};
  for (const field of fields.filter(({ pointer, disabled }) => pointer && !disabled)) {
    const value = parseSetting(field);
    if (value === undefined) continue;
    const path = splitPointer(field.pointer);
    let node = request;
    for (const key of path.slice(0, -1)) {
      node[key] ??= {};
      node = node[key];
    }
    node[path.at(-1)] = value;
  }
  return request;
}

/** Return the field whose pointer is the longest prefix of `pointer`. */
export function findFieldByPointer(fields, pointer) {
  const candidates = fields.flatMap((field) =>
    [field.pointer ?? [], field.errorPointers ?? []].flat().map((prefix) => ({ field, prefix })),
  );
  const matches = candidates.filter(({ prefix }) => `${pointer}/`.startsWith(`${prefix}/`));
  return matches.sort((a, b) => b.prefix.length - a.prefix.length)[0]?.field;
}

/** Convert an ApiError's suggestion to {label, changes}, if it changes any of `fields`. */
export function makeSuggestionChoice(fields, { suggestion, requestBody }) {
  const changed = fields.flatMap((field) => {
    const readValue =
      field.read ?? ((body) => (field.pointer && !field.convert ? getValueAt(body, field.pointer) : undefined));
    const value = readValue(suggestion);
    return value === undefined || value instanceof Object || value === readValue(requestBody)
      ? []
      : [{ ...field, value }];
  });
  if (!changed.length) return undefined;
  const descriptions = changed
    .filter(({ pointer }) => pointer)
    .map(
      ({ label, options, fraction, value }) =>
        `${label}: ${options?.[value] ?? (fraction ? formatExactPercent : formatExact)(value)}`,
    );
  return {
    label: `Use the suggestion (${descriptions.join("; ")})`,
    changes: Object.fromEntries(changed.map(({ name, value }) => [name, String(value)])),
  };
}
