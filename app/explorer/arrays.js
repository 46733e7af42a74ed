// Array utilities.

/** Return the integers 0 to `length - 1`. */
export const makeIndices = (length) => Array.from({ length }, (_, index) => index);

/** Return `count` evenly spaced values from `low` to `high`, inclusive. */
export const makeLinspace = (low, high, count) =>
  makeIndices(count).map((step) => low + ((high - low) * step) / Math.max(count - 1, 1));

/** Return the unique values in order of first occurrence. */
export const getUnique = (values) => [...new Set(values)];

/** Return the sum of `values`. */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** Return [minimum, maximum]. Spreading a long array into Math.min would overflow the stack. */
export const getExtent = (values) => [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];

/** Return the indices that sort `values` in ascending order. */
export const argsort = (values) => makeIndices(values.length).sort((a, b) => values[a] - values[b]);

/** Return the indices of the `count` largest values, in descending order of value. */
export const getTopIndices = (values, count) =>
  makeIndices(values.length)
    .sort((a, b) => values[b] - values[a])
    .slice(0, count);

/** Return the elements of `values` at `selectedIndices`. */
export const selectByIndex = (values, selectedIndices) => selectedIndices.map((index) => values[index]);

/** Return the property `name` of every record. */
export const getColumn = (records, name) => records.map((record) => record[name]);
