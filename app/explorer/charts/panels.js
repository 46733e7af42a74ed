// Charts of several panels in a grid (small multiples).

import { selectElement } from "../page/dom.js";

// All lengths are in pixels.
const TITLE_HEIGHT = 26;
const CARD_PADDING = 48;

/** Return the approximate width of a full-width card's chart. */
export const getChartWidth = () => selectElement("#results").clientWidth - CARD_PADDING;

/** Return the number of columns of at least `minWidth` that fit, reduced so that the rows are about equally full. */
export function computeColumnCount(panelCount, minWidth) {
  const rowCount = Math.ceil(panelCount / Math.max(1, Math.floor(getChartWidth() / minWidth)));
  return Math.ceil(panelCount / rowCount);
}

/**
 * Return one chart of `panels`, each {title, traces, x, y}, in row-major order.
 *
 * `rowGap` and `columnGap` leave room for the inner axes' labels, `margin` for the outer ones', and `legendHeight`
 * for a legend above the panels.
 */
export function makePanelChart(panels, { columnCount, panelHeight, rowGap, columnGap = 0, margin, legendHeight = 0 }) {
  const rowHeight = TITLE_HEIGHT + panelHeight + rowGap;
  const gridHeight = Math.ceil(panels.length / columnCount) * rowHeight - rowGap;
  const gapFraction = columnGap / getChartWidth();
  const columnFraction = (1 + gapFraction) / columnCount;
  const chart = { traces: [], annotations: [], margin, height: gridHeight + margin.t + margin.b + legendHeight };

  for (const [index, { title, traces, x, y }] of panels.entries()) {
    // Plotly names the axes x, x2, x3 and so on.
    const suffix = index ? index + 1 : "";
    const [xaxis, yaxis] = [`x${suffix}`, `y${suffix}`];
    const left = (index % columnCount) * columnFraction;
    const top = 1 - (Math.floor(index / columnCount) * rowHeight + TITLE_HEIGHT) / gridHeight;
    const xDomain = [left, Math.min(1, left + columnFraction - gapFraction)];
    const yDomain = [Math.max(0, top - panelHeight / gridHeight), top];
    chart[index ? `xaxis${suffix}` : "x"] = { ...x, anchor: yaxis, domain: xDomain };
    chart[index ? `yaxis${suffix}` : "y"] = { ...y, anchor: xaxis, domain: yDomain };
    chart.traces.push(...traces.map((trace) => ({ ...trace, xaxis, yaxis })));
    chart.annotations.push({
      text: title,
      font: { weight: 600 },
      showarrow: false,
      xref: `${xaxis} domain`,
      yref: `${yaxis} domain`,
      x: 0,
      y: 1,
      xanchor: "left",
      yanchor: "bottom",
    });
  }
  return chart;
}
