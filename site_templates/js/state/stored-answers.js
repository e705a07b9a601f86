/** The answers that the build stored, and the one that a run of input is certain to lead to. */

import { inflate } from "../engine/inflate.js";
import { gatherFiles } from "../engine/payload.js";
import { applied, mayMoveOthers, spelling, withoutDefaults } from "./entries.js";

/**
 * @typedef {import("../engine/client.js").Entries} Entries
 * @typedef {import("../engine/payload.js").Script} Script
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

export class StoredAnswers {
  /** The answer to no change, once any file has arrived. @type {Answer | undefined} */
  defaults;
  /** What differs from `defaults`, by the key of the state that was asked for. @type {Map<string, Answer>} */
  #answers = new Map();
  /** By a control's name, or by the key of one of its settings. @type {Map<string, Script[]>} */
  #unfetched;
  #names;
  #onArrival;

  /**
   * @param {Record<string, Script[]>} scripts the file of each control
   * @param {import("./entries.js").Names} names
   * @param {() => void} onArrival
   */
  constructor(scripts, names, onArrival) {
    this.#unfetched = new Map(Object.entries(scripts));
    this.#names = names;
    this.#onArrival = onArrival;
  }

  /** @param {Entries} entries @returns {string} the same for any order and any spelling of one state */
  #keyOf(entries) {
    const changes = withoutDefaults(entries, this.#names);
    return JSON.stringify(changes.map(([name, text]) => [name, spelling(name, text, this.#names)]).sort());
  }

  /** @param {string} [name] a control's, or the key of one of its settings */
  async fetch(name) {
    const scripts = this.#unfetched.get(name);
    if (!this.#unfetched.delete(name)) return;
    let file;
    try {
      const files = await gatherFiles(scripts, () => {});
      file = JSON.parse(new TextDecoder().decode(await inflate(files, "answers.json")));
    } catch {
      return; // The change waits for the engine, as any other does.
    }
    this.defaults ??= { link: {}, canReset: false, remarks: [], ...file.defaults };
    this.#answers.set(this.#keyOf([]), this.defaults);
    for (const [text, further] of Object.entries(file.further ?? {}))
      this.#unfetched.set(this.#keyOf([[name, text]]), further);
    for (const answer of file.answers) {
      const [asked, reached] = [answer.change, Object.entries(answer.link)].map((one) => this.#keyOf(one));
      if (!this.#answers.has(reached)) this.#answers.set(reached, { ...answer, remarks: [] });
      if (asked !== this.#keyOf([])) this.#answers.set(asked, answer);
    }
    this.#onArrival();
  }

  /**
   * Fetches the files that may hold this state, or the next.
   * @param {Entries} state
   * @param {boolean} isPassing whether it is one step of a drag
   */
  fetchFor(state, isPassing) {
    const changes = withoutDefaults(state, this.#names);
    // Any control's file has the defaults.
    if (!changes.length && !this.defaults) this.fetch(this.#unfetched.keys().next().value);
    if (changes.length > 2) return;
    for (const entry of changes) {
      this.fetch(entry[0]);
      if (!isPassing || changes.length > 1) this.fetch(this.#keyOf([entry]));
    }
  }

  /**
   * @param {Entries} before
   * @param {import("../engine/client.js").Action} action
   * @returns {Answer | undefined} the stored answer, if the engine would give it from that state too
   */
  #answerTo(before, action) {
    const wanted = withoutDefaults(applied(before, action, this.#names), this.#names);
    const answer = this.#answers.get(this.#keyOf(wanted));
    if (!answer?.remarks.length) return answer;
    // The engine lists what a link lost, and a refused value leaves whichever was there before it.
    if (action.load || (before.length && answer.remarks.some((remark) => remark.refused))) return undefined;
    if (action.reset) return { ...answer, remarks: [] };
    // A value that is set to its default may be refused, where the stored answer would adjust it.
    if (!action.set.every(([name]) => wanted.some(([other]) => other === name))) return undefined;
    const isNews = ({ name }) =>
      action.set.some(([other]) => other === name) || !before.some(([other]) => other === name);
    return { ...answer, remarks: answer.remarks.filter(isNews) };
  }

  /**
   * @param {import("../engine/client.js").Action[]} actions all that the reader has done
   * @returns {Answer | undefined}
   */
  outcomeOf(actions) {
    let [state, isCertain, answer] = [[], true, undefined];
    for (const action of actions) {
      // Neither of these keeps a number, so it does not matter what the engine would have made of those.
      isCertain ||= !action.set;
      answer = isCertain ? this.#answerTo(state, action) : undefined;
      state = answer ? Object.entries(answer.link) : applied(state, action, this.#names);
      if (!answer && (action.set ?? state).some(([name]) => mayMoveOthers(name, this.#names)))
        isCertain = false;
    }
    if (!answer) return undefined;
    const parts = PARTS.map((part) => [part, { ...this.defaults[part], ...answer[part] }]);
    return { ...answer, ...Object.fromEntries(parts) };
  }
}
