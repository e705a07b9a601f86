/**
 * An animation's step and a diagram's chosen part are no variables of the engine's, so they travel in the
 * query: ring.html?step=2, shards.html?choice=3.
 */

const SLIDER = '.player input[type="range"]';

/**
 * @param {Element} drawing
 * @returns {string} a query with its "?", or nothing if the drawing is as it opens
 */
export function viewQuery(drawing) {
  const query = new URLSearchParams();
  const step = Number(drawing.querySelector(SLIDER)?.valueAsNumber.toFixed(2));
  const choice = drawing.querySelector(".picker")?.dataset.kept;
  if (step) query.set("step", step);
  if (choice) query.set("choice", choice);
  return query.size ? `?${query}` : "";
}

/**
 * The link's state redraws the figure, so the view is set again until the reader or the host takes over.
 * @param {import("../engine/client.js").Client} client
 */
export function openAtView(client) {
  const query = new URLSearchParams(location.search);
  const [step, choice] = ["step", "choice"].map((name) => Number(query.get(name) || Number.NaN));
  const show = () => {
    for (const slider of step > 0 ? document.querySelectorAll(SLIDER) : []) {
      slider.value = Math.min(step, slider.max);
      slider.dispatchEvent(new Event("input"));
    }
    for (const picker of Number.isInteger(choice) ? document.querySelectorAll(".picker") : [])
      picker.dispatchEvent(new CustomEvent("choose", { bubbles: true, detail: choice }));
  };
  const untouched = new AbortController();
  show();
  document.addEventListener("redrawn", show, untouched);
  client.on("action", () => untouched.abort());
  for (const type of ["pointerdown", "keydown", "click"])
    addEventListener(type, ({ target }) => target.closest(".drawing") && untouched.abort(), untouched);
}
