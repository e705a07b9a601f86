/**
 * Until the engine first replies, shows what it answered at build time to a single change from the defaults.
 * The client's queue is left alone, so the engine still gets all of the reader's input.
 */

import { inflate } from "../engine/inflate.js";
import { gatherFiles } from "../engine/payload.js";

/**
 * @typedef {import("../engine/client.js").Entries} Entries
 * @typedef {object} Answer A reply of the engine, whole: it leaves out nothing that is unchanged.
 * @property {Record<string, string>} link
 * @property {boolean} canReset
 * @property {{name: string, text: string, refused: boolean}[]} remarks
 * @property {Record<string, import("../controls/controls.js").View>} controls
 * @property {Record<string, [text: string, value: string]>} values the opening's, by slot
 * @property {Record<string, string>} wide the opening's drawings, by slot
 * @property {Record<string, string>} narrow
 */

const PARTS = ["controls", "values", "wide", "narrow"];

/** @param {[string, string | number][]} entries */
const keyOf = (entries) => JSON.stringify(entries.map(([name, setting]) => [name, String(setting)]));
/** @param {Answer} answer */
const changedIn = (answer) => Object.keys(answer.link);

/**
 * @param {import("../engine/client.js").Action[]} actions
 * @param {Answer} defaults
 * @param {Map<string, Answer>} stored by `keyOf` the change
 * @returns {Answer | undefined} where the actions lead, if that is certain to be a stored answer
 */
function outcomeOf(actions, defaults, stored) {
  let now = defaults;
  for (const { set, load } of actions) {
    if (load) {
      now = load.length ? undefined : defaults;
    } else if (now && set) {
      const next = stored.get(keyOf(set));
      const isSetAgain = (name) => set.some(([other]) => other === name);
      // A refused value leaves the one before it, which the stored answer knows nothing of.
      const replaces = changedIn(now).every(isSetAgain) && !next?.remarks.some((remark) => remark.refused);
      now = replaces || !changedIn(now).length ? next : undefined;
    } else if (now?.canReset) {
      now = changedIn(now).length === 1 ? defaults : undefined;
    } else if (now) {
      now = { ...now, remarks: [] };
    }
  }
  return now;
}

/**
 * @param {number} sections how many make up the opening
 * @param {Answer} defaults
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
  const unfetched = new Map(Object.entries(listed.scripts));
  /** @type {Map<string, Answer>} */
  const stored = new Map();
  /** @type {Answer | undefined} */
  let defaults;
  /** @type {Element[]} */
  let uncovered = [];
  const untilLive = new AbortController();
  client.answersEarly = true;

  function show() {
    if (!client.answersEarly || !defaults || !client.pending.length) return;
    const answer = outcomeOf(client.pending, defaults, stored);
    if (!answer) return;
    const moved = changedIn(answer).length > 0;
    for (const part of uncovered) part.toggleAttribute("data-stale", moved);
    client.showEarly(answer, moved && uncovered.length > 0);
  }

  /** Each control's answers are fetched as the reader reaches for it, so that they never slow the engine. */
  async function fetchFor(name) {
    const scripts = unfetched.get(name);
    if (!unfetched.delete(name)) return;
    let file;
    try {
      const files = await gatherFiles(scripts, () => {});
      file = JSON.parse(new TextDecoder().decode(await inflate(files, "answers.json")));
    } catch {
      return; // The change waits for the engine, as any other does.
    }
    if (!client.answersEarly) return;
    if (!defaults) uncovered = uncoveredParts(listed.sections, file.defaults);
    defaults = { link: {}, canReset: false, remarks: [], ...file.defaults };
    for (const answer of file.answers) {
      for (const part of PARTS) answer[part] = { ...defaults[part], ...answer[part] };
      stored.set(keyOf(answer.change), answer);
    }
    show();
  }

  for (const type of ["pointerover", "focusin"]) {
    addEventListener(type, ({ target }) => fetchFor(target.closest?.("[data-var]")?.dataset.var), untilLive);
  }
  client.on("action", ({ set }) => {
    fetchFor(set?.[0]?.[0]);
    show();
  });
  client.on("reply", () => {
    if (!client.answersEarly) return;
    client.answersEarly = false;
    untilLive.abort();
    unfetched.clear();
    stored.clear();
    for (const part of uncovered) part.removeAttribute("data-stale");
  });
}
