/**
 * The engine's replies to input that the reader has yet to make. A reply is used only for the very request
 * that it answers, and only if the engine has been asked nothing else since.
 */

// The frame that shows the last answer comes first.
const PAUSE_MS = 20;
// Slower work would be in the way of input that was not foreseen.
const SLOWEST_MS = 50;

export class Rehearsal {
  /** By the request's JSON. @type {Map<string, object>} */
  #replies = new Map();
  #timer = 0;
  #isQuick = true;

  /** The engine is about to be asked something else. */
  cancel() {
    clearTimeout(this.#timer);
    this.#replies = new Map();
  }

  /**
   * @param {object} request
   * @returns {object | undefined} its reply, if that is known
   */
  take(request) {
    const reply = this.#replies.get(JSON.stringify(request));
    this.cancel();
    return reply;
  }

  /** @param {number} milliseconds that the engine took over the reader's last step */
  noteStep(milliseconds) {
    this.#isQuick = milliseconds < SLOWEST_MS;
  }

  /**
   * @param {import("./start.js").Engine} engine
   * @param {() => object[]} requests the likeliest first
   */
  plan(engine, requests) {
    this.cancel();
    if (!this.#isQuick) return;
    const replies = this.#replies;
    this.#timer = setTimeout(async () => {
      for (const request of requests()) {
        if (replies !== this.#replies) return;
        // If it fails, so will the real request, which tells the reader.
        const reply = await engine.call({ ...request, rehearse: true }).catch(() => undefined);
        replies.set(JSON.stringify(request), reply);
      }
    }, PAUSE_MS);
  }
}
