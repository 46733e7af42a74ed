// A card, whose DOM node persists while its content changes.
//
// The content has a `title` and any of:
//   lead, text       the result in a sentence, and an explanation
//   warnings         [text]
//   metrics          [{label, value, unit, interval, description}]: headline numbers
//   entries          [[term, text]]
//   table            {headings, rows, highlightedRow}
//   inputs           [{name, label}]: text boxes that set the settings of those names
//   choices          [{label, detail, and `changes`, `href` or `fileField`}]: buttons.
//   switches         [[choice]]: groups of buttons, of which one is `selected`
//   chart            see charts/plot.js
//   data             a function that returns the CSV file to download
//   half             whether it can share a row with another such card
//   variant          a CSS class

import { purgeChart, renderChart, saveChart } from "../charts/plot.js";
import { renderBody } from "./card-body.js";
import { scrollToHighlightedRow } from "./card-table.js";
import { createButton, createElement } from "./dom.js";
import { saveFile } from "./download.js";
import { waitForOutcome } from "./status.js";

// For each format: the content that it requires, and the function that saves it.
const DOWNLOADS = [
  { format: "CSV", key: "data", save: ({ data }) => saveFile(data()) },
  { format: "SVG", key: "chart", save: ({ chart, title }) => saveChart(chart, title, "svg") },
  { format: "PNG", key: "chart", save: ({ chart, title }) => saveChart(chart, title, "png") },
];

function createDownloadButton(title, { format, key, save }) {
  async function saveLatestContent() {
    const content = (await waitForOutcome()).cards.find((card) => card.title === title);
    if (content?.[key]) save(content);
  }
  return createButton(format, saveLatestContent, { className: "download", ariaLabel: `Download ${format}: ${title}` });
}

/** Return {node, show, draw, purgeChart} for the card with this `title`. */
export function createCard(title) {
  const buttons = DOWNLOADS.map((download) => createDownloadButton(title, download));
  const header = createElement(
    "div",
    { className: "card-header" },
    createElement("h2", {}, title),
    createElement("div", { className: "downloads" }, buttons),
  );
  const body = createElement("div", { className: "card-body" });
  const chart = createElement("div", { className: "chart", role: "img", ariaLabel: `Chart: ${title}` });
  const node = createElement("section", { ariaLabel: title }, header, body, chart);
  return {
    node,
    show(content) {
      node.className = ["card", content.half && "half", content.variant].filter(Boolean).join(" ");
      for (const [index, { key }] of DOWNLOADS.entries()) buttons[index].hidden = !content[key];
      chart.hidden = !content.chart;
      body.replaceChildren(...renderBody(content));
    },
    /** Separate from `show`, because a chart is sized from the completed layout. */
    draw(content) {
      scrollToHighlightedRow(body);
      return content.chart ? renderChart(chart, content.chart) : purgeChart(chart);
    },
    purgeChart: () => purgeChart(chart),
  };
}
