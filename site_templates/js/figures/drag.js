/** Lets a chart's marker be dragged or stepped. The engine lists where it can stop, and what each stop sets. */

import { describeSlider, keepOverlays, nearest, percent, pointerIn, stepsOf } from "./overlay.js";

/** @typedef {import("./overlay.js").Overlay} Marker */

const DRAG_THRESHOLD_PX = 3;

/**
 * @param {number[]} pixels a track's stops
 * @param {number} from
 * @param {number} steps in the direction of rising pixels
 * @returns {number | undefined} the stop reached
 */
function stepped(pixels, from, steps) {
  const ahead = pixels.filter((pixel) => (pixel - from) * Math.sign(steps) > 0);
  ahead.sort((a, b) => (a - b) * Math.sign(steps));
  return ahead[Math.min(Math.abs(steps), ahead.length) - 1];
}

/** @param {import("../engine/client.js").Client} client */
export function startMarkers(client) {
  /** Where the reader has put a marker, until its drawing catches up. @type {Map<Marker, number[]>} */
  const optimistic = new Map();
  const placeOf = (marker) => optimistic.get(marker) ?? marker.spec.at;
  client.on("reply", () => client.pending.length || optimistic.clear());

  const markerOf = keepOverlays("drag", "handle", (marker) => {
    const { control, spec, view } = marker;
    control.style.left = percent(spec.at[0], view.width);
    control.style.top = percent(spec.at[1], view.height);
    const { pixels } = spec.tracks[0];
    const index = nearest(pixels, (pixel) => pixel - spec.at[0]);
    describeSlider(control, { name: spec.name, text: spec.text, index, count: pixels.length });
  });

  /**
   * @param {Marker} marker
   * @param {(number | undefined)[]} pixels across and down; an axis without one is left as it is
   */
  function moveTo(marker, pixels) {
    const { control, spec } = marker;
    const scope = control.closest("[data-case]")?.dataset.case;
    const at = [...placeOf(marker)];
    const entries = spec.tracks.flatMap((track, axis) => {
      if (pixels[axis] === undefined || !track.pixels.length) return [];
      const stop = nearest(track.pixels, (pixel) => pixel - pixels[axis]);
      at[axis] = track.pixels[stop];
      return Object.entries(track.settings).map(([name, values]) => [
        scope ? `${scope}.${name}` : name,
        String(values[stop]),
      ]);
    });
    if (at.join() === placeOf(marker).join()) return;
    optimistic.set(marker, at);
    client.move(entries);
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
    const [[across, down], [x, y]] = [marker.spec.tracks, placeOf(marker)];
    if (down && /Up|Down/.test(event.key)) moveTo(marker, [undefined, stepped(down.pixels, y, -steps)]);
    else moveTo(marker, [stepped(across.pixels, x, steps)]);
  });
  for (const type of ["keyup", "focusout"]) {
    document.addEventListener(type, (event) => {
      if (handled(event) && !event.target.matches(".dragging")) client.release();
    });
  }
}
