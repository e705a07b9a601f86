/** The HTML that shows a figure, in its present state, in another document. */

import { fragment } from "../state/address.js";
import { applied, defaultsOf, qualified } from "../state/entries.js";

/**
 * @typedef {object} Embedding
 * @property {Record<string, string>} variables those of a subject's figure, each with its name on this page
 * @property {Record<string, string[]>} inputs the variables that each of the author's figures reads
 * @property {string[]} unnamed the plots that have no lasting address
 */

/**
 * Every input of a figure is stated, so that its embed outlives a change of the defaults.
 * @param {HTMLElement} figure
 * @param {import("../engine/client.js").Client} client
 * @returns {import("../engine/client.js").Entries} by the names that its embed knows
 */
export function embedState({ dataset }, { link, manifest: { embed, site } }) {
  const defaults = Object.keys(site.declared).flatMap((scope) => defaultsOf(scope, site));
  const state = new Map(applied(defaults, { set: Object.entries(link) }, site));
  // An author's figure has an embed of its own, which declares all that this page does.
  const names = dataset.embed
    ? embed.inputs[dataset.embed].map((name) => [name, name])
    : Object.entries(embed.variables).map(([key, name]) => [key, qualified(dataset.case, name)]);
  return names.filter(([, name]) => state.has(name)).map(([there, name]) => [there, state.get(name)]);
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
