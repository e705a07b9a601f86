/** Lets a chart's marker be dragged or stepped. The engine lists where it can stop, and what each stop sets. */

import { describeSlider, keepOverlays, nearest, percent, pointerIn, stepsOf } from "./overlay.js";

/**
 * `at` is where the reader has put the marker, which may be ahead of the drawing.
 * @typedef {import("./overlay.js").Overlay & {at: [number, number]}} Marker
 */

const SAME_PLACE = 0.15;
const DRAG_THRESHOLD_PX = 3;

/**
 * @param {Marker} marker
 * @param {0 | 1} axis across or down
 * @param {number} steps along the axis, in the direction of rising pixels
 * @returns {number | undefined} the pixel of the stop reached
 */
function stepped({ spec, at }, axis, steps) {
  const ahead = spec.stops[axis]
    .map(([pixel]) => pixel)
    .filter((pixel) => (pixel - at[axis]) * Math.sign(steps) > SAME_PLACE);
  if (steps < 0) ahead.reverse();
  return ahead[Math.min(Math.abs(steps), ahead.length) - 1];
}

/** @param {import("../client.js").Client} client */
export function startMarkers(client) {
  const markerOf = keepOverlays("drag", "handle", (marker) => {
    const { control, spec, view } = marker;
    if (!marker.at || !client.pending.length) marker.at = [...spec.at];
    control.style.left = percent(spec.at[0], view.width);
    control.style.top = percent(spec.at[1], view.height);
    const index = nearest(spec.stops[0], ([pixel]) => pixel - spec.at[0]);
    describeSlider(control, { name: spec.name, text: spec.text, index, count: spec.stops[0].length });
  });

  /**
   * @param {Marker} marker
   * @param {(number | undefined)[]} pixels across and down; an axis without one is left as it is
   */
  function moveTo(marker, pixels) {
    const { control, spec } = marker;
    const scope = control.closest("[data-case]")?.dataset.case;
    const before = marker.at.join();
    const entries = spec.stops.flatMap((stops, axis) => {
      if (pixels[axis] === undefined || !stops.length) return [];
      const [pixel, values] = stops[nearest(stops, ([stop]) => stop - pixels[axis])];
      marker.at[axis] = pixel;
      return spec.variables[axis].map((name, at) => [scope ? `${scope}.${name}` : name, values[at]]);
    });
    if (marker.at.join() !== before) client.move(entries);
  }

  const handled = (event) => event.target.matches?.(".handle") && markerOf(event.target);

  document.addEventListener("pointerdown", (down) => {
    const marker = handled(down);
    if (!marker || down.button !== 0) return;
    const { control } = marker;
    const grip = pointerIn(marker, down).map((pixel, axis) => pixel - marker.spec.at[axis]);
    const gesture = new AbortController();
    const listen = (type, listener) =>
      addEventListener(type, (event) => event.pointerId === down.pointerId && listener(event), gesture);
    const finish = () => {
      gesture.abort();
      control.classList.remove("dragging");
      client.release();
    };
    control.setPointerCapture(down.pointerId);
    listen("pointermove", (event) => {
      const distance = Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY);
      if (distance >= DRAG_THRESHOLD_PX) control.classList.add("dragging");
      if (!control.matches(".dragging")) return;
      const pixels = pointerIn(marker, event).map((pixel, axis) => pixel - grip[axis]);
      moveTo(marker, pixels);
    });
    listen("pointerup", finish);
    listen("pointercancel", finish);
  });

  document.addEventListener("keydown", (event) => {
    const [marker, steps] = [handled(event), stepsOf(event)];
    if (!marker || !steps) return;
    event.preventDefault();
    const vertical = marker.spec.stops[1].length > 0 && /Up|Down/.test(event.key);
    moveTo(marker, vertical ? [undefined, stepped(marker, 1, -steps)] : [stepped(marker, 0, steps)]);
  });
  for (const type of ["keyup", "focusout"]) {
    document.addEventListener(type, (event) => {
      if (handled(event) && !event.target.matches(".dragging")) client.release();
    });
  }
}
