/** A frame that is as tall as its content cannot scroll, so its host must hold the control in use still. */

/** @typedef {{from: number, by: number}} Move in pixels, from the top of the frame's content */

/** @param {Element} element */
const offsetOf = (element) => element.getBoundingClientRect().top + scrollY;

/**
 * In the frame.
 * @returns {() => Move | null} how the control in use has moved since the last call
 */
export function trackControlInUse() {
  let [control, offset] = [null, 0];
  const take = (element) => {
    control = element;
    if (control) offset = offsetOf(control);
  };
  // A finger drags a number without giving it the focus.
  addEventListener("pointerdown", ({ target }) => take(target.closest(".scrub") ?? control), true);
  addEventListener("focusin", ({ target }) => take(target));
  return () => {
    if (!control?.isConnected || !control.checkVisibility()) return null;
    const from = offset;
    take(control);
    return control.matches(":focus, .dragging") && offset !== from ? { from, by: offset - from } : null;
  };
}

/**
 * @param {Element} element
 * @returns {Element[]} what can scroll it, innermost first
 */
function scrollersOf(element) {
  const found = [];
  for (let box = element.parentElement; box; box = box.parentElement)
    if (/auto|scroll/.test(getComputedStyle(box).overflowY)) found.push(box);
  return [...found, document.scrollingElement];
}

/**
 * In the host page.
 * @param {HTMLIFrameElement} frame
 * @param {Move} move
 * @param {() => boolean} resize says whether the frame now shows all its content
 */
export function holdStill(frame, { from, by }, resize) {
  const top = () => frame.getBoundingClientRect().top;
  const before = top();
  const wasInView = before + from > 0 && before + from < innerHeight;
  if (!resize() || !wasInView) return;
  for (const scroller of scrollersOf(frame))
    scroller.scrollBy({ top: top() - before + by, behavior: "instant" });
}
