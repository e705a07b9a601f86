/** Keeps every control in step with the engine, and shows the reader's input before the engine answers. */

import { trackOnScreen } from "../text/on-screen.js";
import { elementsBy, placeOf, setText } from "../text/values.js";
import { showMessage } from "./message.js";
import { startScrubbers } from "./scrubber.js";

/**
 * @typedef {object} View What a control shows.
 * @property {string} value exact
 * @property {string} text
 * @property {boolean} [changed]
 * @property {Stop} [base] what a blank restores
 * @typedef {[value: number, text: string]} Stop
 */

/**
 * @param {HTMLElement} element
 * @param {View} view
 */
function paint(element, view) {
  element.dataset.value = view.value;
  if (element instanceof HTMLSelectElement) {
    const custom = element.querySelector('[value="custom"][disabled]');
    if (custom) {
      custom.hidden = view.value !== "custom";
      custom.textContent = custom.hidden ? "custom" : view.text;
    }
    element.value = view.value;
  } else if (element.matches(".tabs")) {
    for (const input of element.querySelectorAll("input")) input.checked = input.value === view.value;
  } else {
    element.setAttribute("aria-valuenow", String(Number(view.value)));
    element.setAttribute("aria-valuetext", view.text);
    element.toggleAttribute("data-changed", Boolean(view.changed));
    if (!element.classList.contains("typing")) setText(element, view.text);
  }
}

/**
 * @param {import("../engine/client.js").Client} client
 * @param {Record<string, Stop[]>} stopsOf where a drag lands, by the variable's name without its case
 */
export function startControls(client, stopsOf) {
  const elements = elementsBy("var", "[data-var]");
  /** @type {Map<string, View>} */
  const confirmed = new Map();
  /** Input that the engine has not answered. @type {Map<string, View>} */
  const optimistic = new Map();
  /** Where the last input came from, so that its message can stand beside it. */
  let source = null;

  for (const [name, [first]] of elements) {
    const [value, text] = [first.dataset.value, first.selectedOptions?.[0].text ?? first.textContent];
    confirmed.set(name, { value, text, base: [Number(value), text] });
  }
  // A menu starts disabled, since with no script it would name a state that the numbers are not in.
  for (const menu of document.querySelectorAll("select[data-var], [data-var] input")) menu.disabled = false;
  const viewOf = (name) => optimistic.get(name) ?? confirmed.get(name);
  // The batch alone has dozens of controls. During a gesture, those off the screen wait.
  const places = new Map([...elements.values()].flat().map((element) => [element, placeOf(element)]));
  const skipped = new Set();
  const repaint = (name) => {
    for (const element of elements.get(name) ?? []) {
      if (client.gesturing && client.ready && !near.has(places.get(element))) skipped.add(name);
      else paint(element, viewOf(name));
    }
  };
  const catchUp = () => {
    const names = [...skipped];
    skipped.clear();
    names.forEach(repaint);
  };
  const near = trackOnScreen(new Set(places.values()), catchUp);
  client.on(["release", "settled"], catchUp);
  const stops = (name) => {
    const { base } = confirmed.get(name);
    const ladder = stopsOf[name.split(".").at(-1)].filter(([value]) => value !== base[0]);
    return [...ladder, base].sort((a, b) => a[0] - b[0]);
  };

  client.on("action", (action) => {
    showMessage(null);
    for (const [name, text] of action.set ?? action.load ?? []) {
      const [element] = elements.get(name) ?? [];
      if (!element) continue;
      const known = confirmed.get(name);
      if (element.matches(".scrub")) {
        const stop = text.trim() ? stops(name).find(([value]) => String(value) === text) : known.base;
        const value = stop?.[0] ?? (Number.isFinite(Number(text)) ? Number(text) : known.value);
        optimistic.set(name, {
          value: String(value),
          text: stop?.[1] ?? text.slice(0, 24),
          changed: stop !== known.base,
        });
      } else if ([...element.querySelectorAll("option, input")].some((choice) => choice.value === text)) {
        optimistic.set(name, { ...known, value: text });
      }
      // Mid-gesture the answer is a few milliseconds away, and one frame for both is quicker than two.
      if (!(client.ready && client.gesturing)) repaint(name);
    }
  });

  /** @param {object} reply @param {import("../engine/client.js").Action[]} unanswered */
  const follow = (reply, unanswered) => {
    const waiting = new Set(
      unanswered.flatMap((action) => action.set ?? action.load ?? []).map(([name]) => name),
    );
    const answered = [...optimistic.keys()].filter((name) => !waiting.has(name));
    for (const name of answered) optimistic.delete(name);
    for (const [name, view] of Object.entries(reply.controls)) confirmed.set(name, view);
    for (const name of new Set([...answered, ...Object.keys(reply.controls)])) repaint(name);

    const remarks = reply.remarks.filter((remark) => !remark.fromLink);
    if (remarks.length) {
      const [{ name, refused }] = remarks;
      const beside = source?.isConnected ? source : elements.get(name)?.[0];
      showMessage(beside, remarks.map((remark) => remark.text).join("; "), refused);
    }
  };
  client.on("early", (answer) => follow(answer, []));
  client.on("reply", (reply) => follow(reply, client.pending));

  for (const type of ["pointerdown", "keydown", "change"]) {
    const remember = (event) => {
      source = event.target.closest?.("[data-var], [data-set], [data-key], .drawing") ?? source;
    };
    document.addEventListener(type, remember, true);
  }
  document.addEventListener("change", (event) => {
    const control = event.target.closest("[data-var]");
    if (control) client.set([[control.dataset.var, event.target.value]]);
  });
  document.addEventListener("click", (event) => {
    const button = event.target.closest("[data-set]");
    if (button) client.set(JSON.parse(button.dataset.set));
  });
  startScrubbers(client, {
    stops,
    value: (name) => Number(viewOf(name).value),
    repaint,
    from: (element) => {
      source = element;
    },
  });
}
