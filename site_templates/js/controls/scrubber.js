/** A number that can be dragged, stepped with the arrow keys, or typed over. */

const PIXELS_PER_STOP = 10;
const DRAG_THRESHOLD = 4;
const STEPS = { ArrowUp: 1, ArrowRight: 1, ArrowDown: -1, ArrowLeft: -1, PageUp: 5, PageDown: -5 };

/**
 * @typedef {object} Numbers
 * @property {(name: string) => import("./controls.js").Stop[]} stops
 * @property {(name: string) => number} value
 * @property {(name: string) => void} repaint
 * @property {(element: HTMLElement) => void} from names the control that the next input comes from
 */

/**
 * @param {import("./controls.js").Stop[]} stops
 * @param {number} value which may lie between stops, or beyond them
 * @param {number} steps
 * @returns {number}
 */
function stepFrom(stops, value, steps) {
  const values = stops.map(([stop]) => stop);
  const ahead =
    steps > 0 ? values.filter((stop) => stop > value) : values.filter((stop) => stop < value).reverse();
  return steps && ahead.length ? ahead[Math.min(Math.abs(steps), ahead.length) - 1] : value;
}

/**
 * @param {import("../engine/client.js").Client} client
 * @param {Numbers} numbers
 */
export function startScrubbers(client, numbers) {
  const isTyping = (element) => element.classList.contains("typing");
  const moveTo = (name, value) => {
    if (value !== numbers.value(name)) client.move([[name, String(value)]]);
  };
  let direction = 1;
  /** @returns {import("../engine/client.js").Entries[]} where an arrow key would take the focused number */
  function nextSteps() {
    const name = document.querySelector(".scrub:focus:not(.typing)")?.dataset.var;
    if (!name || document.querySelector(".scrub.dragging")) return [];
    const value = numbers.value(name);
    const next = [direction, -direction].map((steps) => stepFrom(numbers.stops(name), value, steps));
    return next.filter((stop) => stop !== value).map((stop) => [[name, String(stop)]]);
  }
  const selectAll = (element) => getSelection().selectAllChildren(element);

  function endTyping(element, keep) {
    if (!isTyping(element)) return;
    const [name, text] = [element.dataset.var, element.textContent];
    element.classList.remove("typing");
    if (keep) {
      numbers.from(element);
      client.set([[name, text]]);
    }
    numbers.repaint(name);
  }

  function onKeyDown(element, event) {
    const name = element.dataset.var;
    const movesCaret = isTyping(element) && ["ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key);
    const steps = STEPS[event.key] ?? { Home: -Infinity, End: Infinity }[event.key];
    if (event.key === "Enter" || event.key === "Escape") {
      event.preventDefault();
      endTyping(element, event.key === "Enter");
      selectAll(element);
    } else if (event.key === " " && !isTyping(element)) {
      // It would replace the number, which is selected, and a blank restores the default.
      event.preventDefault();
    } else if (steps && !movesCaret && !event.altKey && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      endTyping(element, false);
      direction = Math.sign(steps);
      moveTo(name, stepFrom(numbers.stops(name), numbers.value(name), steps));
    }
  }

  function onPointerDown(element, down) {
    if (down.button !== 0 || isTyping(element)) return;
    down.preventDefault();
    const name = element.dataset.var;
    const [stops, start] = [numbers.stops(name), numbers.value(name)];
    const gesture = new AbortController();
    let dragged = false;
    const listen = (type, listener) =>
      addEventListener(type, (event) => event.pointerId === down.pointerId && listener(event), gesture);
    const finish = (event) => {
      gesture.abort();
      element.classList.remove("dragging");
      client.release();
      // On a touch screen focus raises the keyboard, which only a tap should do.
      if (event.type === "pointerup" && (!dragged || down.pointerType === "mouse")) {
        element.focus({ preventScroll: true });
        selectAll(element);
      }
    };
    element.setPointerCapture(down.pointerId);
    const follow = (event) => {
      const distance = event.clientX - down.clientX;
      dragged ||= Math.abs(distance) >= DRAG_THRESHOLD;
      if (!dragged) return;
      element.classList.add("dragging");
      moveTo(name, stepFrom(stops, start, Math.round(distance / PIXELS_PER_STOP)));
    };
    // A raw update does not wait for the next frame, so the answer can be in it. Not every browser has them.
    listen("pointerrawupdate", follow);
    listen("pointermove", follow);
    listen("pointerup", finish);
    listen("pointercancel", finish);
  }

  for (const element of document.querySelectorAll(".scrub")) {
    element.contentEditable = "plaintext-only";
    element.spellcheck = false;
    element.autocapitalize = "off";
    element.enterKeyHint = "done";
  }
  const delegate = (type, listener) =>
    document.addEventListener(
      type,
      (event) => event.target.matches?.(".scrub") && listener(event.target, event),
    );
  delegate("pointerdown", onPointerDown);
  delegate("keydown", onKeyDown);
  delegate("keyup", () => client.release());
  delegate("focusin", selectAll);
  delegate("focusin", () => client.foresee(nextSteps));
  delegate("dragstart", (_, event) => event.preventDefault());
  delegate("beforeinput", (element) => {
    if (isTyping(element)) return;
    // The first key replaces the whole number, wherever a step has left the selection.
    element.classList.add("typing");
    selectAll(element);
  });
  delegate("focusout", (element) => {
    endTyping(element, true);
    client.release();
    if (element.contains(getSelection().anchorNode)) getSelection().removeAllRanges();
  });
}
