/** The step of an animation is no variable of the engine's, so it travels in the query: ring.html?step=2. */

const SLIDER = '.player input[type="range"]';

/**
 * @param {Element} drawing
 * @returns {string} a query with its "?", or nothing at the first step
 */
export function stepQuery(drawing) {
  const step = Number(drawing.querySelector(SLIDER)?.valueAsNumber.toFixed(2));
  return step ? `?step=${step}` : "";
}

/**
 * The link's state redraws the animation, so the step is set again until the reader or the host takes over.
 * @param {import("../client.js").Client} client
 */
export function openAtStep(client) {
  const step = Number(new URLSearchParams(location.search).get("step"));
  if (!(Number.isFinite(step) && step > 0)) return;
  const show = () => {
    for (const slider of document.querySelectorAll(SLIDER)) {
      slider.value = step;
      slider.dispatchEvent(new Event("input"));
    }
  };
  const untouched = new AbortController();
  show();
  document.addEventListener("redrawn", show, untouched);
  client.on("action", () => untouched.abort());
  for (const type of ["pointerdown", "keydown", "click"])
    addEventListener(type, ({ target }) => target.closest(".player") && untouched.abort(), untouched);
}
