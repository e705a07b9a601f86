import { Rehearsal } from "./rehearsal.js";
import { startEngine } from "./start.js";

/**
 * @typedef {[name: string, text: string][]} Entries Values as text; only the engine reads them.
 * @typedef {{set: Entries} | {load: Entries} | {reset: true}} Action
 */

/**
 * The page's side of the engine. It keeps one request in flight, and queues what the reader does meanwhile.
 *
 * Events: "action" (one was queued), "request" (listeners may add to it), "reply", "release" (a gesture
 * ended), "settled" (the engine has answered all input and no gesture is under way), "progress", "ready" and "failed".
 * Before the first "reply", "early" may give an answer that was worked out at build time.
 */
export class Client {
  /** What differs from the page's defaults, as the engine last confirmed it. @type {Record<string, string>} */
  link = {};
  /** Whether `addLateCode` has given the running engine the late code. */
  hasLateCode = false;
  /** Whether the page has first answers, and the engine has yet to reply. */
  answersEarly = false;
  /** @type {Action[]} */
  #queue = [];
  /** @type {Action[]} */
  #inFlight = [];
  /** @type {Map<string, Function[]>} */
  #listeners = new Map();
  #data;
  #engine = null;
  #starting = null;
  #announced = false;
  #busy = false;
  #wanted = false;
  #gesturing = false;
  #isUntouched = true;
  #unsettled = false;
  #valuesWait = false;
  #isAdding = false;
  #rehearsal = new Rehearsal();
  /** @type {() => Entries[]} */
  #nextSteps = () => [];

  /** @param {{engine: object, scripts: object[], lateScripts: object[]}} data the page's manifest */
  constructor(data) {
    this.#data = data;
  }

  /** @returns {object} */
  get manifest() {
    return this.#data;
  }

  /** @returns {boolean} */
  get ready() {
    return this.#engine !== null;
  }

  /** Whether the engine runs and has caught up once, so that an answer is moments away. @returns {boolean} */
  get live() {
    return this.ready && this.#announced;
  }

  /** Whether a drag or a key press is under way. @returns {boolean} */
  get gesturing() {
    return this.#gesturing;
  }

  /** Whether the page's values are still to catch up with input that is finished. @returns {boolean} */
  get behind() {
    return this.pending.length > 0 || (this.#valuesWait && !this.#gesturing);
  }

  /** Actions that the engine has not answered yet. @returns {Action[]} */
  get pending() {
    return [...this.#inFlight, ...this.#queue];
  }

  /**
   * @param {string | string[]} events
   * @param {(...details: any[]) => void} listener
   */
  on(events, listener) {
    for (const event of [events].flat()) {
      this.#listeners.set(event, [...(this.#listeners.get(event) ?? []), listener]);
    }
  }

  /**
   * Has the page show a stored answer to all that is pending. It all stays pending, for the engine.
   * @param {import("../state/stored-answers.js").Answer} answer
   * @param {boolean} partial whether part of the page is left out of date
   */
  showEarly(answer, partial) {
    this.#emit("early", answer, partial);
  }

  #emit(event, ...details) {
    for (const listener of this.#listeners.get(event) ?? []) listener(...details);
  }

  /**
   * Sets variables as one finished gesture.
   * @param {Entries} entries
   */
  set(entries) {
    this.#act({ set: entries });
  }

  /**
   * Sets variables in the middle of a gesture, which `release` ends. Only the newest step is computed.
   * @param {Entries} entries
   */
  move(entries) {
    const last = this.#queue.at(-1)?.set;
    const names = (list) => list.map(([name]) => name).join();
    if (this.#gesturing && last && names(last) === names(entries)) this.#queue.pop();
    this.#act({ set: entries }, true);
  }

  /**
   * Has the engine answer the reader's likely next steps while it is idle, so that `move` is shown at once.
   * @param {() => Entries[]} steps the likeliest first
   */
  foresee(steps) {
    this.#nextSteps = steps;
    if (!this.#busy) this.#rehearse();
  }

  #rehearse() {
    // An author's function may not return, and must not hold up the page for a step that was never taken.
    if (!this.#engine || this.#isAdding || this.#data.engine.module) return;
    this.#rehearsal.plan(this.#engine, () => {
      const wasGesturing = this.#gesturing;
      this.#gesturing = true;
      const requests = this.#nextSteps().map((set) => this.#requestFor([{ set }]));
      this.#gesturing = wasGesturing;
      return requests;
    });
  }

  /** @param {Action[]} actions */
  #requestFor(actions) {
    const request = { op: "update", actions };
    // The page already shows the default values, so working them out again can wait for the next request.
    if (this.#isUntouched) request.values = [];
    this.#emit("request", request);
    return request;
  }

  /** @param {object} request @returns {Promise<object | undefined>} nothing if the engine failed */
  async #send(request) {
    const sentAt = performance.now();
    const reply = await this.#engine.call(request).catch((error) => this.fail(error));
    if (this.#gesturing) this.#rehearsal.noteStep(performance.now() - sentAt);
    return reply;
  }

  release() {
    this.#gesturing = false;
    this.#emit("release");
    this.#settle();
  }

  /**
   * Replaces the whole state, as opening a link does.
   * @param {Entries} entries
   */
  load(entries) {
    this.#queue = [];
    this.#act({ load: entries });
  }

  reset() {
    this.#act({ reset: true });
  }

  /** Asks for a reply though the state is unchanged, because a "request" listener has something to ask. */
  refresh() {
    this.#wanted = true;
    this.#pump();
  }

  /**
   * Sends any other request to the worker, once it runs.
   * @param {{op: string}} request
   * @returns {Promise<any>}
   */
  async call(request) {
    await this.start();
    if (!this.#engine) throw new Error("The engine is not running.");
    this.#rehearsal.cancel();
    return this.#engine.call(request);
  }

  /** Gives the running engine the late code, and asks for what had to wait for it. */
  async addLateCode() {
    const engine = this.#engine;
    // A reply that was rehearsed without the code would not be the one that the engine gives with it.
    this.#rehearsal.cancel();
    this.#isAdding = true;
    await engine.add(this.#data.lateScripts).finally(() => {
      this.#isAdding = false;
    });
    this.hasLateCode = engine === this.#engine;
    this.refresh();
  }

  /**
   * Starts the engine, or tries again after a failure.
   * @returns {Promise<void>} resolves when the attempt is over, however it went
   */
  start() {
    this.#starting ??= this.#boot();
    return this.#starting;
  }

  async #boot() {
    this.#emit("progress", 0, "download");
    let engine;
    try {
      const onProgress = (fraction, phase) => this.#emit("progress", fraction, phase);
      engine = await startEngine({ scripts: this.#data.scripts, onProgress });
      await engine.call({ op: "open", page: this.#data.engine });
    } catch (error) {
      engine?.stop();
      this.fail(error);
      return;
    }
    this.#engine = engine;
    this.#announced = false;
    this.#wanted = true;
    await this.#pump();
    if (this.#engine) engine.keep();
  }

  #act(action, gesturing = false) {
    this.#gesturing = gesturing;
    this.#unsettled = true;
    this.#isUntouched = false;
    this.#queue.push(action);
    this.#emit("action", action);
    this.refresh();
  }

  async #pump() {
    if (this.#busy || !this.#engine) return;
    this.#busy = true;
    while (this.#wanted && this.#engine) {
      this.#wanted = false;
      this.#inFlight = this.#queue.splice(0);
      const request = this.#requestFor(this.#inFlight);
      const foreseen = this.#rehearsal.take(request);
      // A rehearsal leaves the engine where it was, so it must still take the step.
      const answered = this.#send(request);
      const reply = await (foreseen ?? answered);
      if (!reply) break;
      this.#inFlight = [];
      this.link = reply.link;
      this.#valuesWait = reply.valuesWait;
      this.#emit("reply", reply, request);
      this.#isUntouched = false;
      this.#settle();
      if (foreseen) await answered;
      if (this.#announced || !this.#engine || this.pending.length) continue;
      this.#announced = true;
      this.#emit("ready");
    }
    this.#busy = false;
    this.#rehearse();
  }

  #settle() {
    if (this.#gesturing || this.pending.length) return;
    if (this.#valuesWait) this.refresh();
    if (!this.#unsettled) return;
    this.#unsettled = false;
    this.#emit("settled");
  }

  /**
   * Gives up on the engine, until `start` is called again.
   * @param {Error} error
   */
  fail(error) {
    // A new engine starts from the defaults. The action that it failed on is left out, lest it fail again.
    if (this.#engine) {
      const lost = error.fatal ? this.#inFlight : [];
      this.#queue.unshift({ load: Object.entries(this.link) }, ...lost);
      this.#engine.stop();
    }
    this.#rehearsal.cancel();
    this.#inFlight = [];
    this.#engine = null;
    this.#starting = null;
    this.hasLateCode = false;
    // A download that had fallen silent may arrive after all.
    error.arrival?.then(
      () => this.start(),
      () => {},
    );
    if (!error.stuckIn) return this.#emit("failed", error);
    this.#data.engine.stuck = [...(this.#data.engine.stuck ?? []), error.stuckIn];
    this.start();
  }
}
