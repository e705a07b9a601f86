/** The engine names the planner's variables as they are built in, but a page's author may have taken a name. */

/**
 * @param {import("../engine/client.js").Client} client
 * @param {import("../engine/client.js").Entries} entries
 * @returns {import("../engine/client.js").Entries} under this page's names
 */
export function renamed(client, entries) {
  const names = client.manifest.renamed;
  return entries.map(([key, text]) => [Object.hasOwn(names, key) ? names[key] : key, text]);
}

/**
 * @param {import("../engine/client.js").Client} client
 * @param {HTMLElement} part as the engine drew it
 */
export function renameButtons(client, part) {
  for (const key of ["set", "picks"]) {
    for (const { dataset } of part.querySelectorAll(`[data-${key}]`))
      dataset[key] = JSON.stringify(renamed(client, JSON.parse(dataset[key])));
  }
}
