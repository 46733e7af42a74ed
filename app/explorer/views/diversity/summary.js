// The Diversity view's headline card: the comparison in words, and one metric for each order.

import { getColumn, getExtent } from "../../arrays.js";
import { formatInterval, formatList, quoteName } from "../../formatting.js";
import {
  capitalize,
  describeStandard,
  formatDifference,
  formatHillNumber,
  formatSampleSize,
  getDirection,
  getEstimate,
  getOrderName,
  getOrderTitle,
  getOrderUnit,
  rankGroups,
} from "./terms.js";

const MAX_NAMED_GROUPS = 4;

const formatDiversity = (group, index) => formatHillNumber(group.diversity.estimate[index]);

const formatGroupNames = (names) =>
  names.length > MAX_NAMED_GROUPS ? `${names.length} groups` : formatList(names.map(quoteName));

function summarizeSingleGroup({ groups: [group], orders, level }) {
  const clauses = orders.map((order, index) => `${getOrderName(order)} is ${formatDiversity(group, index)}`);
  return {
    comparison: `${formatList(clauses)}.`,
    note: "The table was read as one group, so there is no comparison.",
    metrics: orders.map((_, index) => ({
      value: formatDiversity(group, index),
      interval: formatInterval(getEstimate(group.diversity, index), level, formatHillNumber),
      description: `Observed: ${formatHillNumber(group.observed[index])} in ${formatSampleSize(group.sample_size, group.unit)}.`,
    })),
  };
}

function summarizeTwoGroups({ groups, orders, level, comparisons: [{ group: name, against, difference }] }) {
  const [group, reference] = [name, against].map((key) => groups.find((item) => item.name === key));
  const indicesByDirection = Map.groupBy(orders.keys(), (index) => getDirection(getEstimate(difference, index)));
  const describeOrder = (index) =>
    `${getOrderName(orders[index])} (${formatDiversity(group, index)} vs. ${formatDiversity(reference, index)})`;
  const clauses = ["higher", "lower"]
    .filter((direction) => indicesByDirection.has(direction))
    .map((direction) => `${direction} ${formatList(indicesByDirection.get(direction).map(describeOrder))}`);
  const unclearOrders = new Intl.ListFormat("en-GB", { type: "disjunction" }).format(
    indicesByDirection.get("unclear")?.map(describeOrder) ?? [],
  );
  const sentences = clauses.length
    ? [
        `${quoteName(name)} has ${clauses.join(", but ")} than ${quoteName(against)}.`,
        unclearOrders && `They do not differ clearly in ${unclearOrders}.`,
      ]
    : [`${quoteName(name)} and ${quoteName(against)} do not differ clearly in ${unclearOrders}.`];
  return {
    comparison: sentences.filter(Boolean).join(" "),
    metrics: orders.map((_, index) => ({
      value: formatDifference(difference.estimate[index]),
      interval: formatInterval(getEstimate(difference, index), level, formatDifference),
      description: `${quoteName(name)} minus ${quoteName(against)}.`,
    })),
  };
}

/** Return text such as "higher in “a” and “b”, and lower in “c”", for the order at `index`. */
function describeDirections(comparisons, index) {
  const byDirection = Map.groupBy(comparisons, ({ difference }) => getDirection(getEstimate(difference, index)));
  const clauses = Object.entries({ higher: "higher", lower: "lower", unclear: "not clearly different" })
    .filter(([direction]) => byDirection.has(direction))
    .map(([direction, text]) => `${text} in ${formatGroupNames(getColumn(byDirection.get(direction), "group"))}`);
  return clauses.length > 1 ? `${clauses.slice(0, -1).join(", ")}, and ${clauses.at(-1)}` : clauses[0];
}

function summarizeManyGroups({ groups, orders, level, comparisons }) {
  const describeGroup = (group) => `${formatDiversity(group, 0)} in ${quoteName(group.name)}`;
  const describeOrder = (order, index) =>
    `${capitalize(getOrderName(order))} is ${describeDirections(comparisons, index)}.`;
  function makeMetric(_, index) {
    const [highest] = rankGroups(groups, index);
    return {
      value: formatDiversity(highest, index),
      interval: formatInterval(getEstimate(highest.diversity, index), level, formatHillNumber),
      description: `The highest estimate, in ${quoteName(highest.name)}.`,
    };
  }
  const rankedGroups = rankGroups(groups);
  return {
    comparison:
      `${getOrderName(orders[0])} ranges from ${describeGroup(rankedGroups.at(-1))} to ${describeGroup(rankedGroups[0])}. ` +
      `Compared with the reference, ${quoteName(comparisons[0].against)}, it is ${describeDirections(comparisons, 0)}.`,
    note: orders.map(describeOrder).slice(1).join(" "),
    metrics: orders.map(makeMetric),
  };
}

/** Offer the other standard. The size is twice the smallest sample's, which limits extrapolation (Chao et al. 2014). */
function makeStandardChoice({ groups, sample_size: currentSize }) {
  if (currentSize) return { label: "Compare at equal coverage", changes: { sample_size: undefined } };
  const size = 2 * getExtent(getColumn(groups, "sample_size"))[0];
  return { label: "Compare at equal sample size", changes: { coverage: undefined, sample_size: String(size) } };
}

/** Return the headline card. A difference is called clear if its interval excludes 0. */
export function makeSummaryCard(result) {
  const { groups, orders, warnings } = result;
  const summarize = { 1: summarizeSingleGroup, 2: summarizeTwoGroups }[groups.length] ?? summarizeManyGroups;
  const { comparison, note, metrics } = summarize(result);
  return {
    title: "Summary",
    lead: `At ${describeStandard(result)}, ${comparison}`,
    text: note,
    metrics: orders.map((order, index) => ({
      label: getOrderTitle(order),
      unit: getOrderUnit(order),
      ...metrics[index],
    })),
    warnings,
    choices: groups.length > 1 ? [makeStandardChoice(result)] : [],
  };
}
