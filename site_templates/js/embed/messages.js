/** What may pass between a frame and the page round it. Each side checks all that it hears. */

const MOST_ENTRIES = 200;
// A model's whole shape can be a value.
const LONGEST_TEXT = 20_000;

/**
 * @param {unknown} state
 * @returns {[name: string, text: string][] | null} null unless it is names with text or finite numbers
 */
export function entriesOf(state) {
  if (Object.prototype.toString.call(state) !== "[object Object]") return null;
  const entries = Object.entries(state);
  const isValue = (value) =>
    Number.isFinite(value) || (typeof value === "string" && value.length <= LONGEST_TEXT);
  const valid = entries.every(([name, value]) => /^[A-Za-z_][\w.]{0,80}$/.test(name) && isValue(value));
  return valid && entries.length <= MOST_ENTRIES
    ? entries.map(([name, value]) => [name, String(value)])
    : null;
}
