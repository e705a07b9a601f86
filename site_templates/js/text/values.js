/** Puts the engine's values into the page: numbers, words, and which passages show. */

import { morph } from "../figures/morph.js";
import { trackOnScreen } from "./on-screen.js";

/**
 * @param {string} attribute a data attribute's name, as `dataset` spells it
 * @param {string} selector
 * @returns {Map<string, HTMLElement[]>} the matching elements, by that attribute's value
 */
export function elementsBy(attribute, selector) {
  const groups = new Map();
  for (const element of document.querySelectorAll(selector)) {
    const key = element.dataset[attribute];
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(element);
  }
  return groups;
}

/**
 * Edits the text node in place, which is cheaper to lay out than a new one.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  const node = element.firstChild;
  if (node instanceof Text && !node.nextSibling) {
    if (node.data !== text) node.data = text;
  } else {
    element.textContent = text;
  }
}

/**
 * @param {Element} element
 * @returns {Element} the block that tells whether the element is on the screen
 */
export function placeOf(element) {
  const block = element.closest("main > section > *");
  // A passage that may be hidden has no place of its own on the screen.
  return block?.matches("[data-when], [data-unless]") ? block.parentElement : (block ?? document.body);
}

/**
 * During a gesture only the values on the screen are computed. The others follow when it ends, and so do
 * those that take longer than a frame, whose passages are greyed meanwhile.
 * @param {import("../engine/client.js").Client} client
 */
function putNearValuesFirst(client) {
  const [slotsIn, slowParts] = [new Map(), new Set()];
  for (const element of document.querySelectorAll("[data-slot]")) {
    const [part, slot] = [placeOf(element), Number(element.dataset.slot)];
    if (client.manifest.slowSlots.includes(slot)) slowParts.add(part);
    else slotsIn.set(part, (slotsIn.get(part) ?? new Set()).add(slot));
  }
  client.on("reply", (reply, request) => {
    if (reply.valuesWait && !request.actions.length) return;
    for (const part of slowParts) part.toggleAttribute("data-stale", reply.valuesWait);
  });
  const near = trackOnScreen(slotsIn.keys(), () => {
    if (client.gesturing) client.refresh();
  });
  client.on("request", (request) => {
    if (client.gesturing) request.values = [...near].flatMap((part) => [...slotsIn.get(part)]);
  });
}

/** @param {import("../engine/client.js").Client} client */
export function patchValues(client) {
  putNearValuesFirst(client);
  const slots = elementsBy("slot", "[data-slot]");
  client.on(["early", "reply"], (reply) => {
    for (const [slot, [text, value]] of Object.entries(reply.values)) {
      for (const element of slots.get(slot) ?? []) {
        if (element.hasAttribute("data-out")) {
          setText(element, text);
          element.setAttribute("data-value", value);
        } else if (element instanceof HTMLAnchorElement) {
          element.setAttribute("href", `${element.getAttribute("href").split("#")[0]}#${value}`);
        } else if (element.hasAttribute("data-formula")) {
          // The engine's own MathML, in which it has escaped every name.
          morph(element, Object.assign(element.cloneNode(), { innerHTML: text }));
        } else {
          const holds = !["", "0", "false"].includes(value);
          element.toggleAttribute("hidden", holds === element.hasAttribute("data-unless"));
        }
      }
    }
  });
}
