// The Factors view's bar charts of loadings, with a panel for each factor.

import { getColumn, getExtent, makeIndices, selectByIndex } from "../../arrays.js";
import { computeColumnCount, getChartWidth, makePanelChart } from "../../charts/panels.js";
import { GREY, MUTED_COLOR, ORANGE, PERCENT_AXIS, TEAL } from "../../charts/traces.js";
import { abbreviateNames, formatNumber, truncateName } from "../../formatting.js";
import { makeCsvFile } from "../../page/download.js";
import { makeSwitch } from "../../page/switch.js";
import { getMatrixColumns, getTopFeatures, shortenNames } from "./fit.js";
import { groupMutationTypes } from "./mutation-classes.js";
import { formatShare, isUnstable } from "./summary.js";

const FACTORS_PER_PAGE = 6;
const TOP_FEATURE_COUNT = 10;
const MAX_PROFILE_FEATURES = 300;
// All lengths are in pixels.
const [MIN_LABEL_SPACING, MIN_NAME_SPACING, CHARACTER_WIDTH] = [8, 14, 7];
const [MIN_PANEL_WIDTH, BAR_ROW_HEIGHT, VALUE_WIDTH] = [270, 22, 36];

const getSignColor = (loading) => (loading < 0 ? ORANGE : TEAL);

const formatLoading = (loading, isCounts) => (isCounts ? formatShare(loading) : loading.toFixed(2).replace("-", "−"));

const getPanelTitle = (factor) =>
  [truncateName(factor.label), formatShare(factor.share), isUnstable(factor) && "unstable"].filter(Boolean).join(" · ");

/** Return the properties that a factor's bars for the features `columns` have in both kinds of chart. */
const makeBars = ({ labels, isCounts }, { label, loadings }, columns) => ({
  type: "bar",
  name: label,
  hovertext: columns.map((column) => `${labels[column]}: ${formatLoading(loadings[column], isCounts)}`),
  hoverinfo: "text",
  showlegend: false,
});

/** Return a chart of every feature's loading, with the factors aligned on one axis of features. */
function makeProfileChart(fit, factors, classes) {
  const { labels, isCounts } = fit;
  const columns = classes?.flatMap((item) => item.columns) ?? makeIndices(labels.length);
  const positions = makeIndices(columns.length);
  const spacing = (getChartWidth() - 60) / columns.length;
  const tickLabels = spacing >= MIN_LABEL_SPACING ? abbreviateNames(selectByIndex(labels, columns), 18) : [];
  const fontSize = Math.min(12, Math.round(0.85 * spacing));

  function makeTraces(factor, panelIndex) {
    const values = selectByIndex(factor.loadings, columns);
    if (!classes) {
      const color = isCounts ? factor.color : values.map(getSignColor);
      return [{ ...makeBars(fit, factor, columns), x: positions, y: values, marker: { color } }];
    }
    return classes.map(({ name, color, columns: classColumns }) => ({
      ...makeBars(fit, factor, classColumns),
      name,
      x: classColumns.map((column) => columns.indexOf(column)),
      y: selectByIndex(factor.loadings, classColumns),
      marker: { color },
      legendgroup: name,
      showlegend: panelIndex === 0,
    }));
  }
  const panels = factors.map((factor, index) => ({
    title: getPanelTitle(factor),
    traces: makeTraces(factor, index),
    x: {
      range: [-0.7, columns.length - 0.3],
      matches: index ? "x" : undefined,
      showgrid: false,
      showticklabels: index === factors.length - 1 && tickLabels.length > 0,
      tickvals: positions,
      ticktext: tickLabels,
      tickangle: -90,
      tickfont: { size: fontSize, color: MUTED_COLOR },
    },
    y: { nticks: 4, fixedrange: true, ...(isCounts ? PERCENT_AXIS : { zeroline: true, zerolinecolor: GREY }) },
  }));
  const labelHeight = 0.62 * fontSize * Math.max(0, ...getColumn(tickLabels, "length"));
  const chart = makePanelChart(panels, {
    columnCount: 1,
    panelHeight: factors.length > 2 ? 88 : 140,
    rowGap: 10,
    margin: { l: 48, r: 8, t: 4, b: 16 + Math.ceil(labelHeight) },
    legendHeight: classes ? 30 : 0,
  });
  const legend = { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" };
  return { ...chart, legend, barmode: "overlay", bargap: 0.25 };
}

/** Return a chart of each factor's largest loadings. The names are written on the bars, so that any width fits them. */
function makeTopFeaturesChart(fit, factors) {
  const columnCount = computeColumnCount(factors.length, MIN_PANEL_WIDTH);
  const maxNameLength = Math.floor((getChartWidth() / columnCount - 2 * VALUE_WIDTH) / CHARACTER_WIDTH);
  const rowCount = Math.min(TOP_FEATURE_COUNT, fit.labels.length);

  function makePanel(factor) {
    const columns = getTopFeatures(factor, rowCount);
    const [y, values] = [makeIndices(columns.length), selectByIndex(factor.loadings, columns)];
    const lengths = values.map(Math.abs);
    const [, maxLength] = getExtent([0, ...lengths]);
    const color = values.map((value) => `${fit.isCounts ? factor.color : getSignColor(value)}4d`);
    const makeText = (text, fraction, textposition) => ({
      mode: "text",
      x: y.map(() => fraction * maxLength),
      y,
      text,
      textposition,
      textfont: { size: 12 },
      hoverinfo: "skip",
    });
    const names = shortenNames(selectByIndex(fit.labels, columns), maxNameLength);
    return {
      title: getPanelTitle(factor),
      traces: [
        { ...makeBars(fit, factor, columns), orientation: "h", x: lengths, y, marker: { color } },
        makeText(names, 0.015, "middle right"),
        makeText(
          values.map((value) => formatLoading(value, fit.isCounts)),
          0.985,
          "middle left",
        ),
      ],
      x: { visible: false, fixedrange: true, range: [0, maxLength] },
      y: { visible: false, fixedrange: true, range: [rowCount - 0.5, -0.5] },
    };
  }
  const chart = makePanelChart(factors.map(makePanel), {
    columnCount,
    panelHeight: BAR_ROW_HEIGHT * rowCount,
    rowGap: 16,
    columnGap: 32,
    margin: { l: 8, r: 8, t: 4, b: 4 },
  });
  return { ...chart, showlegend: false, bargap: 0.14 };
}

/** Return the options of the chart's kind. The default shows all features only if their labels or classes are legible. */
function getChartKinds({ labels }, classes) {
  const kinds = [
    ["top", "Top features"],
    ["all", "All features"],
  ];
  if (labels.length > MAX_PROFILE_FEATURES) return kinds.slice(0, 1);
  return classes || labels.length * MIN_NAME_SPACING < getChartWidth() ? kinds.toReversed() : kinds;
}

function getPages(factors) {
  return makeIndices(Math.ceil(factors.length / FACTORS_PER_PAGE)).map((page) => {
    const onPage = factors.slice(page * FACTORS_PER_PAGE, (page + 1) * FACTORS_PER_PAGE);
    const [first, last] = [onPage[0], onPage.at(-1)].map(({ label }) => truncateName(label, 14));
    const label = onPage.length > 1 ? `${first} to ${last}` : first;
    return { label: label.replace(/^Factor (\d+) to Factor /, "Factors $1–"), factors: onPage };
  });
}

function describeLoadings({ isCounts, labels }, kind) {
  const notes = [
    isCounts
      ? "Each factor's distribution over the features. Its title gives the percentage of all counts that it explains."
      : "The effect of a score of 1 on each feature, in standard deviations of that feature. Negative effects are " +
        "orange. A title gives the percentage of variance explained. The CSV file is in the table's own units.",
    kind === "top" &&
      labels.length > TOP_FEATURE_COUNT &&
      `The top ${TOP_FEATURE_COUNT} of ${formatNumber(labels.length)} features are shown.`,
  ];
  return notes.filter(Boolean).join(" ");
}

/** Return the card of loadings, with buttons for the kind of chart and the page of factors. */
export function makeLoadingsCard(fit) {
  const { usedFactors, factors, labels, loadings, isCounts } = fit;
  const classes = isCounts ? groupMutationTypes(labels) : undefined;
  const pages = getPages(usedFactors);
  const kindSwitch = makeSwitch("features", getChartKinds(fit, classes));
  const pageSwitch = makeSwitch(
    "page",
    pages.map(({ label }, index) => [String(index + 1), label]),
  );
  const visibleFactors = pages[pageSwitch.value - 1].factors;
  return {
    title: "Loadings",
    text: describeLoadings(fit, kindSwitch.value),
    switches: [kindSwitch.choices, pageSwitch.choices],
    chart:
      kindSwitch.value === "all"
        ? makeProfileChart(fit, visibleFactors, classes)
        : makeTopFeaturesChart(fit, visibleFactors),
    data: () => makeCsvFile("loadings.csv", getMatrixColumns("factor", getColumn(factors, "name"), labels, loadings)),
  };
}
