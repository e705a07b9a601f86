/**
 * Until the engine first replies, shows what it answered at build time to one or two changes from the defaults.
 * The client's queue is left alone, so the engine still gets all of the reader's input.
 */

import { intendedState } from "./pending.js";
import { StoredAnswers } from "./stored-answers.js";

/**
 * @param {number} sections how many make up the opening
 * @param {import("./stored-answers.js").Answer} defaults
 * @returns {Element[]} the parts of the page that no stored answer covers
 */
function uncoveredParts(sections, defaults) {
  const later = [...document.querySelectorAll("main > section")].slice(sections);
  const left = [...document.querySelectorAll("[data-slot], [data-figure-slot]")].filter(
    (element) =>
      !(element.dataset.slot in defaults.values || element.dataset.figureSlot in defaults.wide) &&
      !later.includes(element.closest("main > section")),
  );
  return [...later, ...left];
}

/** @param {import("../engine/client.js").Client} client */
export function showFirstAnswers(client) {
  /** @type {{sections: number, scripts: Record<string, import("../engine/payload.js").Script[]>} | null} */
  const listed = client.manifest.firstAnswers;
  if (!listed) return;
  let stored = new StoredAnswers(listed.scripts, client.manifest.site, show);
  /** @type {Element[] | undefined} */
  let uncovered;
  const untilLive = new AbortController();
  client.answersEarly = true;

  function show() {
    if (!stored || !client.pending.length) return;
    stored.fetchFor(intendedState(client), client.gesturing);
    const answer = stored.outcomeOf(client.pending);
    if (!answer) return;
    uncovered ??= uncoveredParts(listed.sections, stored.defaults);
    const moved = Object.keys(answer.link).length > 0;
    for (const part of uncovered) part.toggleAttribute("data-stale", moved);
    client.showEarly(answer, moved && uncovered.length > 0);
  }

  // Each control's answers are fetched as the reader reaches for it, so that they never slow the engine.
  const fetchFor = ({ target }) => stored.fetch(target.closest?.("[data-var]")?.dataset.var);
  for (const type of ["pointerover", "focusin"]) addEventListener(type, fetchFor, untilLive);
  client.on("action", show);
  client.on("release", () => client.pending.length && stored?.fetchFor(intendedState(client), false));
  client.on("reply", () => {
    if (!stored) return;
    client.answersEarly = false;
    stored = null;
    untilLive.abort();
    for (const part of uncovered ?? []) part.removeAttribute("data-stale");
  });
  show();
}
