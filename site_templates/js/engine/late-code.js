/** Fetches the subject's late code once a number or a figure that needs it nears the screen, and not before. */

import { trackOnScreen } from "../text/on-screen.js";
import { elementsBy, placeOf } from "../text/values.js";

const AHEAD = "50% 0px";

/** @param {import("./client.js").Client} client */
export function loadLateCodeWhenNear(client) {
  const notice = document.getElementById("sw-late-code");
  const [words, retry] = notice.children;
  const { name } = notice.dataset;
  const values = elementsBy("slot", "[data-slot]");
  const figures = elementsBy("figureSlot", "[data-figure-slot]");
  /** What the engine could not work out at its last reply. @type {Element[]} */
  let waiting = [];
  const watched = new Set();
  /** @type {"idle" | "loading" | "failed"} */
  let state = "idle";

  const enter = (next, text = "") => {
    state = next;
    words.textContent = text;
    notice.hidden = state === "idle";
    retry.hidden = state !== "failed";
  };
  async function load() {
    enter("loading", `Loading the ${name}…`);
    try {
      await client.addLateCode();
      enter("idle");
    } catch (error) {
      // If the engine itself is gone, its own notice says so.
      if (client.ready)
        enter("failed", `The ${name} did not load, so its numbers will not change. ${error.message}`);
      else enter("idle");
    }
  }
  /** @type {Set<Element>[]} */
  const nearby = [];
  const loadIfNear = () => {
    const near = waiting.some((element) => nearby.some((places) => places.has(placeOf(element))));
    if (near && state === "idle" && client.ready && !client.hasLateCode) load();
  };

  client.on("reply", (reply) => {
    const now = [
      ...reply.waiting.values.flatMap((slot) => values.get(String(slot)) ?? []),
      ...reply.waiting.figures
        .flatMap((slot) => figures.get(String(slot)))
        .flatMap((figure) => [...figure.querySelectorAll(".drawing")]),
    ];
    for (const element of waiting) if (!now.includes(element)) element.removeAttribute("data-postponed");
    waiting = now;
    // They still show what the build drew, which holds for the defaults alone.
    const moved = Object.keys(reply.link).length > 0;
    for (const element of waiting) element.toggleAttribute("data-postponed", moved);
    const unwatched = new Set(waiting.map(placeOf).filter((place) => !watched.has(place)));
    for (const place of unwatched) watched.add(place);
    if (unwatched.size) nearby.push(trackOnScreen(unwatched, loadIfNear, AHEAD));
    loadIfNear();
  });
  retry.addEventListener("click", load);
}
