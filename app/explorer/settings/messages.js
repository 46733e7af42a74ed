// Rewrites API messages with the labels of the form.

import { formatNumber, formatPercent, parseNumber, quoteName } from "../formatting.js";

// The API encloses user text in quotes. It must not be rewritten.
const QUOTED_USER_TEXT = /((?<=^|[\s(])(?:'.*?'|".*?")(?=$|[\s.,;:)]))/s;
// A bare word is treated as a field name only after an imperative or a preposition.
const FIELD_NAME =
  /`(\w+)`|\b([a-z]+(?:_[a-z]+)+)\b|(?<=\b(?:[Ss]et|Drop|Omit|Check|Raise|Give|in|as|with) )([a-z]+)\b(?=$|[.,;]| to | down | if | or | and | in )/g;
const FIELD_ASSIGNMENT = /\b([a-z_]+) to ([a-z_]+)(?: or ([a-z_]+))?\b/g;
const BARE_OPTION = /(?<=\bor to )[a-z]+(?= to )/g;
const formatDigitsAsPercent = (digits) => formatPercent(Number(digits));
const REPLACEMENTS = [
  // Remove advice about routes and fields that the explorer does not have.
  [/ (?=[A-Z])[^.]*(\/v1\/|[Mm]ethod complete)[^.]*\./g, ""],
  [/ Or send the same request with the header Accept.*/g, ""],
  [/ Otherwise send ignore=.*/g, ""],
  [/\bwhere=/g, "the condition "],
  [
    /\b(fix) ((?:\w+ and )*\w+) in model\b/gi,
    (_, verb, names) => `${verb} ${names.replace(/\b(?!and\b)\w+/g, "`$&`")}`,
  ],
  [/\bsend keep=/g, "set `keep` to "],
  [/ as layout=spectrum\b/g, " as a frequency spectrum"],
  [/ \(see proportional_hazards\)|(?<=curves) and profiles\b/g, ""],
  [/\bis null\b/g, "is not estimable"],
  // Hide bounds that only prevent floating-point overflow.
  [/lie in (\S+)\.\.1e\+?50\b/g, "be at least $1"],
  [/at least 1e-50\b/g, "above 0"],
  [
    /\breduce (tolerance|risk|risk_bound) to (\S+)(: .*? the value is )(\S+?)(?=\.(?: |$))/,
    (_, name, target, between, reached) =>
      `reduce \`${name}\` to ${formatDigitsAsPercent(target)}${between}${formatDigitsAsPercent(reached)}`,
  ],
  [/(?<![\w.])\d(\.\d+)?e[+-]\d+\b|\b\d{1,3}(,\d{3}){4,}\b/g, (digits) => formatNumber(parseNumber(digits), 6)],
];

function relabelSegment(text, fields) {
  const findField = (name) => fields.find((field) => field.name === name);
  const findOptionLabel = (value, candidates) =>
    candidates.map(({ options }) => options?.[value]).find((text) => typeof text === "string");

  function relabelAssignment(match, name, ...rest) {
    const values = rest.slice(0, 2).filter(Boolean);
    const labels = values.map((value) => findField(name) && findOptionLabel(value, [findField(name)]));
    return labels.every(Boolean) ? `${name} to ${labels.map(quoteName).join(" or ")}` : match;
  }
  function relabelName(match, backticked, snakeCase, bareWord) {
    const name = backticked ?? snakeCase ?? bareWord;
    const text =
      findField(name)?.messageLabel ?? findField(name)?.label ?? (snakeCase && findOptionLabel(name, fields));
    return text ? quoteName(text) : match.replaceAll("`", "");
  }
  function relabelOption(value) {
    const label = findOptionLabel(value, fields);
    return label ? quoteName(label) : value;
  }
  const rephrased = REPLACEMENTS.reduce((text, [pattern, replacement]) => text.replace(pattern, replacement), text);
  return rephrased
    .replace(FIELD_ASSIGNMENT, relabelAssignment)
    .replace(FIELD_NAME, relabelName)
    .replace(BARE_OPTION, relabelOption)
    .replaceAll("Drop “", "Clear “");
}

/** Replace the API's field names and option values in `message` with the labels of `fields`. */
export const relabelMessage = (message, fields) =>
  message
    .replace(/^(\/\w+)+: /, "")
    .split(QUOTED_USER_TEXT)
    .map((segment, index) => (index % 2 ? quoteName(segment.slice(1, -1)) : relabelSegment(segment, fields)))
    .join("");
