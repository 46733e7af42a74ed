// The conventional order and colors of the classes of mutations in plots of mutational signatures.

// The patterns match labels such as "A[C>T]G", "C>T:ACG", "DEL:C:1:0" and "1:Del:C:0".
const MUTATION_CLASSES = [
  { name: "C>A", pattern: /C>A/, color: "#1ebff0" },
  { name: "C>G", pattern: /C>G/, color: "#1d2a35" },
  { name: "C>T", pattern: /C>T/, color: "#e62725" },
  { name: "T>A", pattern: /T>A/, color: "#b4b4b4" },
  { name: "T>C", pattern: /T>C/, color: "#a1cf64" },
  { name: "T>G", pattern: /T>G/, color: "#edb6b3" },
  { name: "Del C", pattern: /\bdel:c/i, color: "#fcbd6f" },
  { name: "Del T", pattern: /\bdel:t/i, color: "#fd8002" },
  { name: "Ins C", pattern: /\bins:c/i, color: "#afdc8a" },
  { name: "Ins T", pattern: /\bins:t/i, color: "#36a02e" },
  { name: "Del repeat", pattern: /\bdel:r/i, color: "#d6302a" },
  { name: "Ins repeat", pattern: /\bins:r/i, color: "#3b84c0" },
  { name: "Del microhomology", pattern: /\bdel:m/i, color: "#7262ac" },
];

/** Return [{name, color, columns}] if every one of `labels` is a mutation type, and otherwise undefined. */
export function groupMutationTypes(labels) {
  const findClass = (column) => MUTATION_CLASSES.find(({ pattern }) => pattern.test(labels[column]));
  const columnsByClass = Map.groupBy(labels.keys(), findClass);
  if (columnsByClass.has(undefined)) return undefined;
  return MUTATION_CLASSES.filter((item) => columnsByClass.has(item)).map((item) => ({
    ...item,
    columns: columnsByClass.get(item),
  }));
}
