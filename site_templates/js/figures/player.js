/** Plays, pauses and scrubs a drawing that holds all its steps (`data-steps`). It needs no engine. */

import { element } from "../text/tips.js";
import { stepsOf } from "./overlay.js";

const STEP_MS = 1500;
/** The share of a step that is spent at rest, before anything moves. */
const REST = 0.3;
const SNAP = 0.04;

class Player {
  controls;
  #button = element("button", "");
  #range = element("input", "");
  #svg;
  #summary = "";
  #steps = 0;
  #time = 0;
  #frame = 0;

  constructor() {
    Object.assign(this.#range, { type: "range", min: 0, step: "any", ariaLabel: "Step of the animation" });
    this.#button.type = "button";
    this.controls = element("div", "player", this.#button, this.#range);
    this.#button.addEventListener("click", () => (this.#frame ? this.#stopAt(this.#time) : this.#play()));
    this.#range.addEventListener("input", () => {
      const [time, step] = [this.#range.valueAsNumber, Math.round(this.#range.valueAsNumber)];
      this.#stopAt(Math.abs(time - step) < SNAP ? step : time);
    });
    this.#range.addEventListener("keydown", (event) => {
      const steps = stepsOf(event);
      if (!steps) return;
      event.preventDefault();
      this.#stopAt((steps > 0 ? Math.floor(this.#time) : Math.ceil(this.#time)) + steps);
    });
  }

  /** @param {SVGElement} film the element with `data-steps` */
  load(film) {
    this.#svg = film.ownerSVGElement;
    const same = this.#summary === this.#svg.ariaLabel;
    this.#summary = this.#svg.ariaLabel;
    this.#steps = Number(film.dataset.steps);
    this.#range.max = this.#steps;
    // The engine's first answer redraws the same film, which should carry on.
    if (same) this.#seek(this.#time);
    else this.#stopAt(0);
  }

  #play() {
    const from = this.#time < this.#steps ? this.#time : 0;
    const jumps = matchMedia("(prefers-reduced-motion: reduce)").matches;
    let began;
    const advance = (now) => {
      began ??= now;
      const time = from + (now - began) / STEP_MS;
      if (time >= this.#steps) return this.#stopAt(this.#steps);
      this.#frame = requestAnimationFrame(advance);
      this.#seek(jumps ? Math.floor(time) : time);
    };
    this.#frame = requestAnimationFrame(advance);
    this.#seek(from);
  }

  #stopAt(time) {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    this.#seek(Math.max(0, Math.min(time, this.#steps)));
  }

  #seek(time) {
    this.#time = time;
    const step = Math.floor(time);
    const moved = Math.max(0, (time - step - REST) / (1 - REST));
    const eased = moved * moved * (3 - 2 * moved);
    for (const mark of this.#svg.querySelectorAll("[data-during]")) {
      const [first, last] = mark.dataset.during.split(" ").map(Number);
      mark.classList.toggle("off", step < first || step > last);
    }
    for (const mark of this.#svg.querySelectorAll("[data-travel]")) {
      const [when, dx, dy] = mark.dataset.travel.split(" ").map(Number);
      if (mark.classList.toggle("off", when !== step || time === step)) continue;
      mark.setAttribute("transform", `translate(${dx * eased} ${dy * eased})`);
    }
    this.#range.value = time;
    this.#range.ariaValueText = this.#svg.querySelector("[data-says]:not(.off)").dataset.says;
    const label = this.#frame ? "Pause" : time < this.#steps ? "Play" : "Replay";
    // Replacing the text in the middle of a click would lose the click in some browsers.
    if (this.#button.textContent !== label) this.#button.textContent = label;
  }
}

/** Serves every `.drawing` on the page. Nothing plays until it is asked to. */
export function startPlayers() {
  /** @type {WeakMap<Element, Player>} */
  const players = new WeakMap();
  const sync = (drawing) => {
    const film = drawing.querySelector("[data-steps]");
    if (!film) return;
    if (!players.has(drawing)) {
      players.set(drawing, new Player());
      drawing.append(players.get(drawing).controls);
    }
    players.get(drawing).load(film);
  };
  for (const drawing of document.querySelectorAll(".drawing")) sync(drawing);
  document.addEventListener("redrawn", (event) => sync(event.target));
}
