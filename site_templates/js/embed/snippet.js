/** The HTML that shows a figure, in its present state, in another document. */

import { fragment } from "../state/address.js";

/**
 * @typedef {object} Embedding
 * @property {Record<string, Record<string, string>>} openings takes an embed to the defaults of each case
 * @property {Record<string, string>} variables the ones that an embed knows, each with its name on this page
 * @property {Record<string, string[]>} suppliedBy the variables that each preset supplies
 */

/**
 * @param {Embedding} embedding
 * @param {string} scope the figure's case, if it has one
 * @param {Record<string, string>} link what the reader has changed on the page
 * @returns {import("../engine/client.js").Entries}
 */
export function embedState({ openings, variables, suppliedBy }, scope, link) {
  const changed = (name) => link[scope ? `${scope}.${variables[name]}` : variables[name]];
  // The page's own changes to a preset do not outlive the reader's choice of another.
  const replaced = Object.keys(suppliedBy).flatMap((preset) => (changed(preset) ? suppliedBy[preset] : []));
  const opening = (name) => (replaced.includes(name) ? undefined : openings[scope][name]);
  return Object.keys(variables)
    .map((name) => [name, changed(name) ?? opening(name)])
    .filter(([, text]) => text !== undefined);
}

/** @param {string} text */
const quoted = (text) =>
  `"${text.replaceAll("&", "&amp;").replaceAll('"', "&quot;").replaceAll("<", "&lt;")}"`;

/**
 * @param {{name: string, title: string, height: number, permissions: string, query?: string}} frame
 * @param {import("../engine/client.js").Entries} state
 * @returns {string}
 */
export function snippet({ name, title, height, permissions, query = "" }, state) {
  const address = (path) => quoted(new URL(path, location.href).href);
  return [
    `<iframe data-shardwise src=${address(`embed/${name}.html${query}${fragment(state)}`)}`,
    `  title=${quoted(title)}`,
    `  ${permissions}`,
    `  loading="lazy" width="100%" height="${Math.ceil(height)}" style="border: 0"></iframe>`,
    `<script src=${address("embed.js")}></script>`,
  ].join("\n");
}
