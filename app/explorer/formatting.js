// Formatting and parsing of numbers, intervals and names.

const GROUPED_NUMBER = /^[+-]?[1-9]\d{0,2}([,\s]\d{3})+(\.\d*)?$/;
export const MILLISECONDS_PER_DAY = 86_400_000;
const DECIMAL_NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** Round `value` to `digits` significant digits. */
export const roundSignificant = (value, digits = 3) => Number(value.toPrecision(digits));

/** Format `value` with `digits` significant digits and thousands separators. Integer digits are kept. */
export function formatNumber(value, digits = 3) {
  const magnitude = Math.abs(value);
  if (magnitude !== 0 && (magnitude < 1e-3 || magnitude >= 1e12))
    return roundSignificant(value, digits).toExponential().replace("+", "");
  const precision =
    magnitude >= 10 ** (digits - 1) ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return (value || 0).toLocaleString("en", precision);
}

/** Format a value from the user's input or table, with 8 significant digits. */
export const formatExact = (value) => formatNumber(value, 8);

/** Format an estimated fraction as a percentage, without rounding it up to 100%. */
export function formatPercent(fraction) {
  if (fraction > 0.999 && fraction < 1) return "over 99.9%";
  return `${fraction >= 1e-8 && fraction < 1e-5 ? roundSignificant(100 * fraction) : formatNumber(100 * fraction)}%`;
}

/** Format a coverage as a percentage, with enough decimals to show two digits of its distance from 100%. */
export function formatCoverage(fraction) {
  if (fraction <= 0.99 || fraction === 1) return formatPercent(fraction);
  if (fraction > 1 - 1e-8) return "over 99.999999%";
  const decimalCount = Math.ceil(-Math.log10(100 * (1 - fraction))) + 1;
  return `${Number((100 * fraction).toFixed(decimalCount))}%`;
}

/** Format `days` since 1970-01-01 as an ISO date. */
export const formatDate = (days) => new Date(days * MILLISECONDS_PER_DAY).toISOString().split("T")[0];

/** Format a fraction from the user's input as a percentage. */
export const formatExactPercent = (fraction) => `${formatExact(100 * fraction)}%`;

/** Parse the output of the formatters above. Return NaN if a comma is not a thousands separator. */
export function parseNumber(text) {
  const [, digits, percentSign] = text.trim().match(/^(.*?)\s*(%?)$/s);
  const normalized = digits.replace("−", "-");
  const ungrouped = GROUPED_NUMBER.test(normalized) ? normalized.replace(/[,\s]/g, "") : normalized;
  if (!DECIMAL_NUMBER.test(ungrouped)) return Number.NaN;
  return percentSign ? roundSignificant(ungrouped / 100, 15) : Number(ungrouped);
}

/** Format the bounds of an interval. A null bound is infinite. */
export function formatRange({ low, high }, format = formatNumber) {
  if (low === null) return high === null ? "not reached" : `up to ${format(high)}`;
  if (high === null) return `${format(low)} or more`;
  const [lowText, highText] = [format(low), format(high)];
  return lowText === highText ? lowText : `${lowText} to ${highText}`;
}

/** Return text such as "5 (3 to 8)". `nullText` replaces a null estimate. */
export function formatEstimate({ estimate, low, high }, nullText, format = formatNumber) {
  const value = estimate === null ? nullText : format(estimate);
  return low === null && high === null ? value : `${value} (${formatRange({ low, high }, format)})`;
}

/** Return a formatter of the ratio with these bounds: two decimals, or enough to show the interval's width. */
export function makeRatioFormatter({ low, high }) {
  const decimalCount = Math.max(2, Math.ceil(-Math.log10(high - low)) + 1);
  return (value) =>
    value >= 0.1 && value < 100 && decimalCount < 12 ? value.toFixed(decimalCount) : formatNumber(value);
}

/** Format a p-value with two significant digits. */
export const formatPValue = (value) => (value < 0.001 ? "< 0.001" : formatNumber(value, 2));

/** Return a label such as "95% interval". */
export const formatIntervalName = (level) => `${formatExactPercent(level)} interval`;

/** Return text such as "95% interval 3 to 8". */
export const formatInterval = (bounds, level, format) => `${formatIntervalName(level)} ${formatRange(bounds, format)}`;

/** Return `count` followed by `noun`, pluralized. */
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Enclose `name` in typographic quotes. */
export const quoteName = (name) => `“${name}”`;

/** Join `items` as "a, b and c". */
export const formatList = (items) => new Intl.ListFormat("en-GB").format(items);

/** Truncate `name` to `maxLength` code points, with an ellipsis. */
export function truncateName(name, maxLength = 22) {
  const characters = [...name];
  return characters.length > maxLength ? `${characters.slice(0, maxLength - 1).join("")}…` : name;
}

function truncateMiddle(name, maxLength) {
  const [characters, headLength] = [[...name], Math.floor(maxLength / 2)];
  if (characters.length <= maxLength) return name;
  return `${characters.slice(0, headLength).join("")}…${characters.slice(headLength + 1 - maxLength).join("")}`;
}

/** Truncate `names` at the end to `maxLength`, or else in the middle to `maxMiddleLength`, if they stay distinct. */
export function abbreviateNames(names, maxLength = 22, maxMiddleLength = 2 * maxLength) {
  const candidates = [
    names.map((name) => truncateName(name, maxLength)),
    names.map((name) => truncateMiddle(name, maxMiddleLength)),
  ];
  return candidates.find((labels) => new Set(labels).size === names.length) ?? names;
}

/** Join the first `maxCount` of `total` names, with an ellipsis if any are omitted. */
export function formatNamePreview(names, total = names.length, maxCount = 4) {
  const visible = names.slice(0, maxCount).map((name) => truncateName(name, 30));
  return [...visible, ...(total > visible.length ? ["…"] : [])].join(", ");
}
