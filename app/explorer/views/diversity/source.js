// The Diversity view's description of its table, and its offers to read the table differently.

import { getColumn, getUnique } from "../../arrays.js";
import { formatCount, formatNamePreview, quoteName } from "../../formatting.js";
import { makeRemovals, readUrlState } from "../../page/url-state.js";
import { InputRequired } from "../../requests/errors.js";
import { relabelMessage } from "../../settings/messages.js";
import { makeIgnoreChoice } from "../../tables/questions.js";
import { KEY_NAMES, LAYOUTS } from "../../tables/reader-fields.js";
import { makeSourceCard } from "../../tables/source-card.js";

const LIST_LAYOUTS = ["abundances", "frequencies", "spectrum"];
const MAX_GROUP_CHOICES = 4;
const LAYOUT_CHOICE = {
  label: "Choose another layout",
  changes: makeRemovals(["layout", "group_column", "unit", ...KEY_NAMES]),
};

/** Return the ways to split a table that was read as one group. */
export function suggestGroupings({ layout, left_out: leftOut = [], ignored_columns: ignored = [], ...source }) {
  const unreadNames = getUnique([
    ...getColumn(
      leftOut.filter(({ reason }) => reason === "text" || reason === "variable"),
      "name",
    ),
    ...ignored,
  ]);
  const choices = unreadNames
    .slice(0, MAX_GROUP_CHOICES)
    .map((name) => ({ label: `Compare by ${quoteName(name)}`, changes: { group_column: name } }));
  // Each observation is then a group, and a sample of individuals.
  const observationColumn = { observations_in_rows: source.name_column, long: source.observation_columns?.[0] }[layout];
  if (observationColumn)
    choices.push({
      label: `Compare by ${quoteName(observationColumn)}`,
      changes: { group_column: observationColumn, unit: "individuals" },
    });
  if (layout === "observations_in_columns")
    choices.push({ label: "Compare the columns, as counts of individuals", changes: { layout: "abundances" } });
  return choices;
}

/** Return the choice that excludes the rows or the column of the group `name`, or undefined if it has neither. */
function makeExclusionChoice(name, { layout, group_column: groupColumn, where = [] }, columns = []) {
  const label = `Leave out ${quoteName(name)}`;
  if (!groupColumn) return columns.includes(name) ? makeIgnoreChoice(label, name, readUrlState().state) : undefined;
  if (layout === "observations_in_columns") return undefined;
  return { label, changes: { where: [...where, `${groupColumn}!=${name}`].join("\n") } };
}

/** Return the question for an `apiError` about one of the groups that were read from the file. */
export function makeGroupQuestion({ errors: [{ detail }], group }, settings, { columns }, fields) {
  const { layout, unit } = settings;
  const choices = [
    group && makeExclusionChoice(group, settings, columns),
    !unit &&
      !LIST_LAYOUTS.includes(layout) && { label: "Count individuals in every group", changes: { unit: "individuals" } },
    LAYOUT_CHOICE,
  ];
  return new InputRequired({
    title: "A group cannot be compared",
    text: relabelMessage(detail, fields),
    choices: choices.filter(Boolean),
  });
}

/** Return the card that reports how the table and its groups were read. */
export function makeGroupsSourceCard(table, { source, groups }, { group_column: groupColumn = source.group_column }) {
  const origin = groupColumn ? `, from ${quoteName(groupColumn)}` : "";
  const groupNames = groups.length > 1 ? `: ${formatNamePreview(getColumn(groups, "name"))}` : "";
  const describeNames = (term, names) => names?.length && [term, formatNamePreview(names, Infinity)];
  const entries = [
    source.layout && ["Layout", LAYOUTS[source.layout]],
    ["Groups", formatCount(groups.length, "group") + origin + groupNames],
    !LIST_LAYOUTS.includes(source.layout) && describeNames("Observations", source.first_observations),
    describeNames("Species", source.first_features),
    source.value_column && ["Counts", `Column ${quoteName(source.value_column)}`],
  ];
  const ignoredColumns = source.ignored_columns?.filter((name) => name !== groupColumn);
  const choices = source.recognised ? [] : [LAYOUT_CHOICE];
  return makeSourceCard(table, { ...source, ignored_columns: ignoredColumns }, { entries, choices });
}
