import { applied } from "./entries.js";

/** @typedef {import("../engine/client.js").Entries} Entries */

/**
 * The engine leaves out a value that is this page's default, but on another page it may be a change.
 * @param {import("../engine/client.js").Client} client
 * @param {string[]} differing the variables whose default is another on some page
 * @returns {{state(entries: Entries): void, addTo(entries: Entries): Entries}}
 */
export function trackStated(client, differing) {
  let stated = [];
  client.on("action", (action) => {
    stated = applied(stated, action, client.manifest.site);
  });
  client.on("reply", ({ remarks }) => {
    stated = stated.filter(([name]) => !remarks.some((remark) => remark.name === name));
  });
  return {
    state(entries) {
      stated = entries;
    },
    addTo(entries) {
      const given = new Map(entries);
      return [...entries, ...stated.filter(([name]) => differing.includes(name) && !given.has(name))];
    },
  };
}
