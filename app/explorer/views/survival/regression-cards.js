// The Survival view's Cox regression: a forest plot and a table. view.js describes their argument, `result`.

import { getColumn, getExtent, getUnique, makeIndices } from "../../arrays.js";
import { getChartWidth } from "../../charts/panels.js";
import { makeLogAxis } from "../../charts/ticks.js";
import { GREY, hideFromLegend, makeErrorBars, makeMarkers, makeVerticalLine, PALETTE } from "../../charts/traces.js";
import {
  abbreviateNames,
  formatEstimate,
  formatIntervalName,
  formatNumber,
  formatPValue,
  makeRatioFormatter,
} from "../../formatting.js";
import { getColumns, getEstimateColumns, makeCsvFile } from "../../page/download.js";

const MAX_PLOTTED_ROWS = 40;
// In pixels. A narrower chart has no column of numbers.
const [NUMBER_COLUMN_WIDTH, MIN_WIDTH_WITH_NUMBERS] = [200, 600];
// Labels take up to about half of a chart's width.
const [PIXELS_PER_LABEL_CHARACTER, MAX_LABEL_LENGTH] = [13, 45];
const [ROW_HEIGHT, FRAME_HEIGHT] = [32, 100];
// The API's name for the groups, as a covariate.
const GROUP_COVARIATE = "group";

/** Split "covariate=level" into [covariate, level]. Return [] unless the covariate is one of `factors`. */
export function splitTerm(term, factors, separator = "=") {
  const [factor] = factors.filter((name) => term.startsWith(name + separator)).sort((a, b) => b.length - a.length);
  return factor === undefined ? [] : [factor, term.slice(factor.length + separator.length)];
}

/** Return the coefficients, each with a `label` that names its contrast, and its proportional hazards `pValue`. */
function listTerms({ response: { regression, comparisons }, groupColumn }) {
  const references = {
    ...regression.reference_levels,
    ...(comparisons.length && { [GROUP_COVARIATE]: comparisons[0].against }),
  };
  return regression.coefficients.map((coefficient, index) => {
    const [factor, level] = splitTerm(coefficient.name, Object.keys(references));
    const column = comparisons.length && factor === GROUP_COVARIATE ? groupColumn : factor;
    const label = factor ? `${column}: ${level}` : coefficient.name;
    return {
      ...coefficient,
      label,
      reference: references[factor],
      pValue: regression.proportional_hazards[index].p_value,
    };
  });
}

const formatRatio = ({ hazard_ratio: ratio }) => formatEstimate(ratio, "Not estimable", makeRatioFormatter(ratio));

const makeTermsFile = (terms) =>
  makeCsvFile("hazard-ratios.csv", {
    term: getColumn(terms, "label"),
    ...getColumns(terms, ["reference", "cause"]),
    ...getEstimateColumns("hazard_ratio", getColumn(terms, "hazard_ratio")),
    log_hazard_ratio: getColumn(terms, "mean"),
    log_hazard_ratio_std: getColumn(terms, "std"),
    proportional_hazards_p_value: getColumn(terms, "pValue"),
  });

/** Return a distinct label for each of `terms`. It names the reference level if that fits. */
function makeRowLabels(terms) {
  const maxLength = Math.min(Math.floor(getChartWidth() / PIXELS_PER_LABEL_CHARACTER), MAX_LABEL_LENGTH);
  function describeContrast({ label, reference }) {
    const contrast = `${label} vs ${reference}`;
    return reference && contrast.length <= maxLength ? contrast : label;
  }
  return abbreviateNames(terms.map(describeContrast), maxLength, maxLength);
}

/** Return the layout of a column of numbers to the right of the plot. `rows` is [[y, text]]. */
function makeNumberColumn(heading, rows) {
  const style = { xref: "paper", x: 1, xanchor: "left", xshift: 16, showarrow: false };
  return {
    annotations: [
      { ...style, text: heading, yref: "paper", y: 1, yanchor: "bottom", font: { weight: 600 } },
      ...rows.map(([y, text]) => ({ ...style, y, text })),
    ],
    margin: { l: 56, r: NUMBER_COLUMN_WIDTH, t: 28, b: 48 },
  };
}

/** Return a row for each term. With competing risks, a term has consecutive rows, in the colors of their causes. */
function makeForestChart(terms, level) {
  const [names, causes] = ["label", "cause"].map((key) => getUnique(getColumn(terms, key)));
  const labels = makeRowLabels(names.map((name) => terms.find(({ label }) => label === name)));
  const getPosition = ({ label, cause }) => names.indexOf(label) * causes.length + causes.indexOf(cause);
  const xAxis = makeLogAxis(...getExtent([1, ...terms.flatMap(({ hazard_ratio: { low, high } }) => [low, high])]));
  const traces = causes.map((cause, index) => {
    const rows = terms.filter((term) => term.cause === cause);
    const [ratios, color] = [getColumn(rows, "hazard_ratio"), PALETTE[index % PALETTE.length]];
    const trace = {
      ...makeMarkers(cause ?? "", getColumn(ratios, "estimate"), rows.map(getPosition), color, {
        symbol: "square",
        size: 9,
      }),
      error_x: makeErrorBars(ratios, color),
      hovertext: rows.map(formatRatio),
      hoverinfo: "text",
    };
    return cause ? trace : hideFromLegend(trace);
  });
  const rowCount = names.length * causes.length;
  return {
    traces,
    x: { title: "Hazard ratio (log scale)", ...xAxis, showgrid: false },
    y: {
      tickvals: makeIndices(names.length).map((index) => (index + 0.5) * causes.length - 0.5),
      ticktext: labels,
      range: [rowCount - 0.5, -0.5],
      showgrid: false,
    },
    shapes: [makeVerticalLine(1, GREY)],
    ...(getChartWidth() >= MIN_WIDTH_WITH_NUMBERS &&
      makeNumberColumn(
        `Ratio (${formatIntervalName(level)})`,
        terms.map((term) => [getPosition(term), formatRatio(term)]),
      )),
    height: FRAME_HEIGHT + ROW_HEIGHT * rowCount,
  };
}

/** Return the forest plot, or undefined without covariates. */
export function makeForestCard(result) {
  if (!result.hasCovariates) return undefined;
  const terms = listTerms(result);
  // A ratio that overflows or underflows has no position on a logarithmic axis.
  const plottedTerms = terms
    .filter(({ hazard_ratio: { low, high } }) => low > 0 && high > 0)
    .slice(0, MAX_PLOTTED_ROWS);
  const notes = [
    `${result.hasCauses ? "Cause-specific hazard" : "Hazard"} ratios from one Cox model, with ${formatIntervalName(result.response.level)}s.`,
    terms.some(({ reference }) => !reference) && "A numeric covariate's ratio is per unit.",
    plottedTerms.length < terms.length && `${plottedTerms.length} of ${terms.length} terms are plotted.`,
  ];
  return {
    title: "Forest plot",
    text: notes.filter(Boolean).join(" "),
    chart: plottedTerms.length > 0 && makeForestChart(plottedTerms, result.response.level),
    data: () => makeTermsFile(terms),
  };
}

/** Return the table of hazard ratios and proportional hazards tests, or undefined if there is no regression. */
export function makeRegressionCard(result) {
  const { regression, level } = result.response;
  if (!regression) return undefined;
  const terms = listTerms(result);
  const columns = [
    ["Term", ({ label }) => label],
    ["Reference", ({ reference }) => reference ?? "per unit"],
    result.hasCauses && ["Cause", ({ cause }) => cause],
    [`Hazard ratio (${formatIntervalName(level)})`, formatRatio],
    ["Proportional hazards p", ({ pValue }) => (pValue === null ? "Not testable" : formatPValue(pValue))],
  ].filter(Boolean);
  const concordance =
    regression.concordance === null ? "" : ` Harrell's concordance is ${formatNumber(regression.concordance)}.`;
  return {
    title: "Cox regression",
    text: `A small p-value in the test of Schoenfeld residuals means that the hazard ratio changes over time.${concordance}`,
    table: {
      headings: getColumn(columns, 0),
      rows: terms.map((term) => columns.map(([, formatCell]) => formatCell(term))),
    },
    data: () => makeTermsFile(terms),
  };
}
