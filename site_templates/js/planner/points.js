/** A click on a picture of choices, or Enter, takes the choice that its crosshair is on. */

/** @param {import("../engine/client.js").Client} client */
export function pickPoints(client) {
  /** @param {Element} target @returns {boolean} whether there was a choice to take */
  const pick = (target) => {
    const drawing = target.closest?.("div[data-part]:not([data-waiting]) .drawing");
    const at = drawing?.querySelector(".crosshair:has(.readout)")?.getAttribute("aria-valuenow");
    const point = drawing?.querySelector(`[data-point="${at}"][data-picks]`);
    if (point) client.set(JSON.parse(point.dataset.picks));
    return Boolean(point);
  };
  document.addEventListener("click", ({ target }) => pick(target));
  document.addEventListener("keydown", (event) => {
    if (["Enter", " "].includes(event.key) && pick(event.target)) event.preventDefault();
  });
}
