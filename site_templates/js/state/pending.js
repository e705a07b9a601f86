/** What leaves the page (a link, a snippet, an export) must hold the input that is not yet answered. */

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
 * @param {Record<string, string[]>} suppliedBy the variables that each preset supplies
 * @returns {import("../engine/client.js").Entries} the confirmed state, with the unanswered input on top
 */
export function intendedState(client, suppliedBy) {
  finishTyping();
  const menus = [...document.querySelectorAll("[data-var]:not(.scrub)")].map(({ dataset }) => dataset.var);
  let state = new Map(Object.entries(client.link));
  for (const { load, reset, set = [] } of client.pending) {
    if (load) state = new Map(load);
    if (reset) state = new Map([...state].filter(([name]) => menus.includes(name)));
    for (const [name] of set) {
      const [, scope, variable] = /^(.*\.|)(.*)$/s.exec(name);
      if (Object.hasOwn(suppliedBy, variable))
        for (const supplied of suppliedBy[variable]) state.delete(scope + supplied);
    }
    for (const [name, text] of set) state.set(name, text.trim());
  }
  return [...state].filter(([, text]) => text);
}
