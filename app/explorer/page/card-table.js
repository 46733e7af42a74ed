// The table of a card.

import { formatCount } from "../formatting.js";
import { createElement } from "./dom.js";

// A longer table scrolls.
const MAX_UNSCROLLED_ROWS = 15;

/** Return the nodes of a table. `title` is its accessible name. */
export function renderTable(title, { headings, rows, highlightedRow }) {
  const renderHeading = (text) => createElement("th", { scope: "col" }, text);
  // The last cell of a short row spans the remaining columns.
  const renderCell = (text, index, cells) =>
    createElement("td", index === cells.length - 1 ? { colSpan: headings.length - cells.length } : {}, text);
  const renderRow = ([name, ...cells], index) =>
    createElement(
      "tr",
      { className: index === highlightedRow ? "highlighted" : "" },
      createElement("th", { scope: "row" }, name),
      cells.map(renderCell),
    );
  const header = createElement("thead", {}, createElement("tr", {}, headings.map(renderHeading)));
  const table = createElement("table", {}, header, createElement("tbody", {}, rows.map(renderRow)));
  const isScrollable = rows.length > MAX_UNSCROLLED_ROWS;
  const className = `table-container${isScrollable ? " scrollable" : ""}`;
  return [
    createElement("div", { className, tabIndex: 0, role: "group", ariaLabel: `Table: ${title}` }, table),
    isScrollable && createElement("small", {}, `Scroll the table to see all ${formatCount(rows.length, "row")}.`),
  ];
}

/** Center the highlighted row in its table. scrollIntoView would scroll the page too. */
export function scrollToHighlightedRow(body) {
  const row = body.querySelector(".scrollable .highlighted");
  if (!row) return;
  const container = row.closest(".scrollable");
  container.scrollTop = row.offsetTop - (container.clientHeight - row.offsetHeight) / 2;
}
