/** Lights what belongs to the chip, token or microbatch that is pointed at, tapped or reached by arrow keys. */

import { describeSlider, keepOverlays, stepsOf } from "./overlay.js";

/**
 * `index` is the spot that shows, or -1. It goes back to `kept` when the mouse leaves.
 * @typedef {import("./overlay.js").Overlay &
 *   {spots: SVGElement[], index: number, kept?: number, first: number, hint: string}} Picker
 */

/** @param {Picker} picker */
function describe({ control, spec, spots, index, hint }) {
  const title = control.closest("figure")?.getAttribute("aria-label") ?? "the figure";
  const name = `Choose a ${spec.name} in: ${title}`;
  const text = spots[index]?.dataset.says ?? hint;
  describeSlider(control, { name, text, index: Math.max(index, 0), count: spots.length });
}

/**
 * @param {Picker} picker
 * @param {number} index
 */
function show(picker, index) {
  if (index === picker.index) return;
  picker.index = index;
  const { svg, spots, hint } = picker;
  const keys = new Set(spots[index]?.dataset.lights.split(" "));
  for (const mark of svg.querySelectorAll("[data-key]"))
    mark.classList.toggle("on", keys.has(mark.dataset.key));
  for (const [at, spot] of spots.entries()) spot.classList.toggle("on", at === index);
  svg.toggleAttribute("data-choosing", index >= 0);
  svg.querySelector("[data-choice]").textContent = spots[index]?.dataset.says ?? hint;
  describe(picker);
}

/**
 * @param {Picker} picker
 * @param {number} [index] none gives the choice back to the figure
 */
function keep(picker, index) {
  picker.kept = index;
  picker.control.dataset.kept = index ?? "";
  show(picker, index ?? picker.first);
}

/** Serves every `.drawing` on the page. One that is added or replaced later must fire "redrawn". */
export function startHighlights() {
  const pickerOf = keepOverlays("choice", "picker", (picker) => {
    picker.spots = [...picker.svg.querySelectorAll("[data-lights]")];
    picker.first = picker.spots.findIndex((spot) => spot.classList.contains("on"));
    picker.index = picker.first;
    picker.hint = picker.svg.querySelector("[data-choice]").textContent;
    describe(picker);
    keep(picker, picker.kept < picker.spots.length ? picker.kept : undefined);
  });
  const spotAt = (picker, event) => picker.spots.indexOf(event.target.closest("[data-lights]"));

  document.addEventListener("pointerover", (event) => {
    const picker = event.pointerType !== "touch" && !event.buttons && pickerOf(event.target);
    const index = picker ? spotAt(picker, event) : -1;
    // Between spots the last one stays, so that nothing flickers as the pointer crosses a gap.
    if (index >= 0) show(picker, index);
  });
  document.addEventListener("pointerout", (event) => {
    const picker = pickerOf(event.target);
    if (picker && !picker.svg.contains(event.relatedTarget)) keep(picker, picker.kept);
  });
  document.addEventListener("click", (event) => {
    const picker = pickerOf(event.target);
    if (!picker || event.target.closest("[data-sym]")) return;
    const index = spotAt(picker, event);
    keep(picker, index < 0 ? undefined : index);
  });
  document.addEventListener("choose", ({ target, detail: index }) => {
    const picker = pickerOf(target);
    if (picker.spots[index]) keep(picker, index);
  });
  document.addEventListener("keydown", (event) => {
    const picker = event.target.matches?.(".picker") && pickerOf(event.target);
    if (!picker) return;
    if (event.key === "Escape") keep(picker);
    const steps = stepsOf(event);
    if (!steps) return;
    event.preventDefault();
    keep(picker, Math.max(0, Math.min(picker.index + steps, picker.spots.length - 1)));
  });
}
