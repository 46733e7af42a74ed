// Files that are generated in the browser.

import { createElement } from "./dom.js";

function escapeCell(value) {
  if (typeof value !== "string") return value ?? "";
  // Prevent formula injection: a spreadsheet evaluates text that starts with these characters.
  const escaped = /^ *[=+\-@\t\r\n]/.test(value) ? `'${value}` : value;
  return /^[\w ]*$/.test(escaped) ? escaped : `"${escaped.replaceAll('"', '""')}"`;
}

/** Return a CSV file. `columns` is {heading: values}, or [heading, values] pairs if headings can repeat. */
export function makeCsvFile(name, columns) {
  const pairs = Array.isArray(columns) ? columns : Object.entries(columns);
  const rows = pairs[0][1].map((_, row) => pairs.map(([, values]) => values[row]));
  const lines = [pairs.map(([heading]) => heading), ...rows].map((row) => `${row.map(escapeCell).join(",")}\n`);
  return new File([lines.join("")], name, { type: "text/csv" });
}

/** Convert `records` to {name: values} for each of `names`. */
export const getColumns = (records, names) =>
  Object.fromEntries(names.map((name) => [name, records.map((record) => record[name])]));

/** Convert `estimates` to the columns `name`, `name_low` and `name_high`. */
export const getEstimateColumns = (name, estimates) => ({
  [name]: estimates.map((item) => item?.estimate),
  [`${name}_low`]: estimates.map((item) => item?.low),
  [`${name}_high`]: estimates.map((item) => item?.high),
});

/** Start the download of `file`. */
export function saveFile(file) {
  const href = URL.createObjectURL(file);
  createElement("a", { href, download: file.name }).click();
  URL.revokeObjectURL(href);
}
