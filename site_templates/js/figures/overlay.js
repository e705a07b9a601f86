/** What the crosshair and the marker share: a control laid over a drawing, which outlives its redraws. */

/**
 * @typedef {object} Overlay
 * @property {HTMLElement} control
 * @property {any} spec what the engine wrote in the drawing
 * @property {DOMRect} view the drawing's size in its own units
 * @property {Element} svg
 */

/**
 * Keeps one slider over each drawing that has the attribute `data-KEY`, and none over the others.
 * @param {string} key
 * @param {string} className
 * @param {(overlay: Overlay) => void} update called when a drawing is first seen, and after each redraw
 * @returns {(element: EventTarget) => Overlay | undefined} finds the overlay of the drawing round an element
 */
export function keepOverlays(key, className, update) {
  /** @type {WeakMap<Element, Overlay>} */
  const overlays = new WeakMap();

  function sync(drawing) {
    const carrier = drawing.querySelector(`[data-${key}]`);
    const overlay = overlays.get(drawing) ?? { control: document.createElement("div") };
    if (!carrier) {
      overlay.control.remove();
      overlays.delete(drawing);
      return;
    }
    const svg = carrier.ownerSVGElement;
    Object.assign(overlay, { svg, view: svg.viewBox.baseVal, spec: JSON.parse(carrier.dataset[key]) });
    overlays.set(drawing, overlay);
    if (overlay.control.parentNode !== drawing) {
      Object.assign(overlay.control, { className, role: "slider", tabIndex: 0 });
      drawing.append(overlay.control);
    }
    update(overlay);
  }

  for (const drawing of document.querySelectorAll(".drawing")) sync(drawing);
  document.addEventListener("redrawn", (event) => sync(event.target));
  return (element) => overlays.get(element.closest?.(".drawing"));
}

/**
 * @param {Overlay} overlay
 * @param {PointerEvent} event
 * @returns {[number, number]} the pointer in the drawing's own units
 */
export function pointerIn({ svg, view }, event) {
  const { left, top, width } = svg.getBoundingClientRect();
  return [((event.clientX - left) * view.width) / width, ((event.clientY - top) * view.width) / width];
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} distance
 * @returns {number} the index of the nearest
 */
export function nearest(items, distance) {
  const distances = items.map((item) => Math.abs(distance(item)));
  return distances.indexOf(Math.min(...distances));
}

/**
 * @param {number} part
 * @param {number} whole
 * @returns {string}
 */
export function percent(part, whole) {
  return `${(100 * part) / whole}%`;
}

/**
 * @param {HTMLElement} control
 * @param {{name: string, text: string, index: number, count: number}} state
 */
export function describeSlider(control, { name, text, index, count }) {
  const aria = {
    label: name,
    valuetext: text,
    valuemin: 0,
    valuenow: index,
    valuemax: Math.max(count - 1, 0),
  };
  for (const [key, value] of Object.entries(aria)) control.setAttribute(`aria-${key}`, value);
}

const STEPS = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1, PageUp: 5, PageDown: -5 };

/**
 * @param {KeyboardEvent} event
 * @returns {number} how many stops the key moves a slider; 0 if it is not a slider's key
 */
export function stepsOf(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return 0;
  return STEPS[event.key] ?? { Home: -Infinity, End: Infinity }[event.key] ?? 0;
}
