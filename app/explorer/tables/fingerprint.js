// Decides whether stored settings belong to a file: the name and most of the first columns must match, which allows
// edits. The URL contains hashes of these names, never the names.

const SIGNATURE_COLUMN_COUNT = 8;
const PRIME = 2 ** 31 - 1;

const hashText = (text) =>
  [...text].reduce((total, character) => (total * 257 + character.codePointAt(0)) % PRIME, 1).toString(36);

/** Return the hash of the name of `file`. */
export const hashFileName = (file) => hashText(file.name);

/** Return short hashes of the first column names, joined by dots. */
export const computeSignature = (columns) =>
  columns
    .slice(0, SIGNATURE_COLUMN_COUNT)
    .map((name) => hashText(name).slice(-3))
    .join(".");

/** Return whether `columns` contain more than half of the columns in `signature`. */
export function matchesSignature(columns, signature) {
  const present = new Set(columns.map((name) => computeSignature([name])));
  const expected = signature.split(".");
  return 2 * expected.filter((hash) => present.has(hash)).length > expected.length;
}

/** Save `state` in session storage, keyed by view name and file hash. */
export const saveSettings = (view, state) =>
  sessionStorage.setItem(`levy-${view}-${state.file}`, JSON.stringify(state));

/** Return the state saved for a view name and file hash, or null. */
export const loadSettings = (view, fileHash) => JSON.parse(sessionStorage.getItem(`levy-${view}-${fileHash}`));
