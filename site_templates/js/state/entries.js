/** A state as names with text, and what an action makes of it. Only the engine knows whether it is possible. */

/**
 * @typedef {import("../engine/client.js").Entries} Entries
 * @typedef {object} Names What the build says of a page's variables. A case's name is no part of theirs.
 * @property {string[]} menus
 * @property {string[]} constrained the numbers that the engine may adjust, to keep the state possible
 * @property {Record<string, string[]>} suppliedBy the variables that each preset supplies
 * @property {Record<string, string>} defaults of those that no preset supplies
 * @property {Record<string, Record<string, string>>} declared what the page lays over those, in each case
 */

const PLAIN_NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/;

/** @param {string} name @returns {string} its case, which is "" for the main state */
export const caseOf = (name) => name.slice(0, Math.max(0, name.lastIndexOf(".")));
/** @param {string} name @returns {string} without its case */
export const localName = (name) => name.slice(name.lastIndexOf(".") + 1);
/** @param {string} scope a case @param {string} name */
export const qualified = (scope, name) => (scope ? `${scope}.${name}` : name);

/** @param {string} name @param {Names} names @returns {string[]} what it supplies, if it is a preset */
export function suppliedWith(name, { suppliedBy }) {
  const supplied = Object.hasOwn(suppliedBy, localName(name)) ? suppliedBy[localName(name)] : [];
  return supplied.map((local) => qualified(caseOf(name), local));
}

/** @param {string} name @param {Names} names @returns {boolean} whether setting it can change another */
export const mayMoveOthers = (name, { menus, constrained }) =>
  [...menus, ...constrained].includes(localName(name));

/**
 * Python and JavaScript write the same number differently.
 * @param {string} name
 * @param {string | undefined} text
 * @param {Names} names
 */
export function spelling(name, text, { menus }) {
  return !menus.includes(localName(name)) && PLAIN_NUMBER.test(text) ? String(Number(text)) : text;
}

/**
 * @param {Entries} state
 * @param {import("../engine/client.js").Action} action
 * @param {Names} names
 * @returns {Entries}
 */
export function applied(state, { load, reset, set }, names) {
  if (reset) return state.filter(([name]) => names.menus.includes(localName(name)));
  const next = new Map(load ? [] : state);
  for (const supplied of (set ?? []).flatMap(([name]) => suppliedWith(name, names))) next.delete(supplied);
  for (const [name, text] of load ?? set) next.set(name, text.trim());
  return [...next].filter(([, text]) => text);
}

/**
 * @param {string} scope a case
 * @param {Names} names
 * @returns {Entries} its defaults in full
 */
export function defaultsOf(scope, { defaults, declared }) {
  if (!Object.hasOwn(declared, scope)) return [];
  return Object.entries({ ...defaults, ...declared[scope] }).map(([name, text]) => [
    qualified(scope, name),
    text,
  ]);
}

/**
 * @param {Entries} state
 * @param {Names} names
 * @returns {Entries} the same state, without the entries that change nothing
 */
export function withoutDefaults(state, names) {
  const given = new Map(state);
  const cases = [...new Set(state.map(([name]) => caseOf(name)))];
  const defaults = new Map(cases.flatMap((scope) => defaultsOf(scope, names)));
  const isDefault = (name) =>
    spelling(name, given.get(name), names) === spelling(name, defaults.get(name), names);
  // To name a preset is also to undo the page's changes to it.
  const needed = [...given.keys()].flatMap((name) => {
    const supplied = suppliedWith(name, names);
    const isIdle = isDefault(name) && supplied.filter((one) => defaults.has(one)).every(isDefault);
    return isIdle ? [] : [name, ...supplied];
  });
  return [...given].filter(([name]) => needed.includes(name));
}
