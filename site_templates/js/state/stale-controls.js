/** Greys the controls that unanswered input may have moved, such as a chip's rates once another is chosen. */

import { elementsBy } from "../text/values.js";
import { applied, caseOf, mayMoveOthers, qualified, suppliedWith } from "./entries.js";

/**
 * @param {string} name
 * @param {import("./entries.js").Names} site
 * @returns {string[]} the controls that may show something else once it is set
 */
function reachOf(name, site) {
  const beside = (locals) => locals.map((local) => qualified(caseOf(name), local));
  // A preset is called custom once one of its values is changed.
  const presets = beside(Object.keys(site.suppliedBy)).filter((menu) =>
    suppliedWith(menu, site).includes(name),
  );
  const adjusted = beside(mayMoveOthers(name, site) ? site.constrained : []);
  return [name, ...suppliedWith(name, site), ...presets, ...adjusted];
}

/** @param {import("../engine/client.js").Client} client */
export function greyStaleControls(client) {
  const { site } = client.manifest;
  const controls = elementsBy("var", "[data-var]");
  /** @type {import("../engine/client.js").Entries} */
  let state = [];
  const stale = new Set();
  const mark = (name, isStale) => {
    stale[isStale ? "add" : "delete"](name);
    for (const control of controls.get(name) ?? []) control.toggleAttribute("data-stale", isStale);
  };
  /** @param {{link: Record<string, string>}} answer to all the input */
  const clear = ({ link }) => {
    state = Object.entries(link);
    for (const name of stale) mark(name, false);
  };

  client.on("action", (action) => {
    if (client.live) return;
    const next = applied(state, action, site);
    const entered = action.set ?? action.load ?? [];
    const dropped = state.filter(([name]) => !next.some(([kept]) => kept === name));
    for (const [name] of [...dropped, ...entered]) for (const one of reachOf(name, site)) mark(one, true);
    // A number shows what was entered. A menu does too, if it has that choice.
    for (const [name, text] of entered) {
      const [control] = controls.get(name) ?? [];
      mark(name, !text.trim() || !(control?.matches(".scrub") || control?.dataset.value === text));
    }
    state = next;
  });
  client.on("early", clear);
  client.on("reply", (reply) => client.pending.length || clear(reply));
}
