/** What leaves the page (a link, a snippet, an export) must hold the input that is not yet answered. */

import { applied } from "./entries.js";

/** A touch on a button does not always take the focus from a number that is being typed. */
export function finishTyping() {
  document.querySelector(".scrub.typing")?.blur();
}

/**
 * @param {import("../engine/client.js").Client} client
 * @param {() => boolean} [isBehind] whether anything else is still to catch up
 * @returns {Promise<boolean>} whether the engine answered all the input, and did not fail
 */
export async function untilAnswered(client, isBehind = () => false) {
  finishTyping();
  while (client.pending.length || isBehind()) {
    if (document.documentElement.dataset.engine === "failed") return false;
    await new Promise(requestAnimationFrame);
  }
  return true;
}

/**
 * For when there is no time to wait for the engine. Whoever opens the result checks its values.
 * @param {import("../engine/client.js").Client} client
 * @returns {import("../engine/client.js").Entries} the confirmed state, with the unanswered input on top
 */
export function intendedState(client) {
  const { site } = client.manifest;
  // With no values, a page that has an opening shows that, and not its defaults.
  const next = (state, action) => applied(action.set && !state.length ? site.opening : state, action, site);
  return client.pending.reduce(next, Object.entries(client.link));
}
