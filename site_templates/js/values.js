/** Puts the engine's values into the page: numbers, words, and which passages show. */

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

/** @param {import("./client.js").Client} client */
export function patchValues(client) {
  const slots = elementsBy("slot", "[data-slot]");
  client.on("reply", (reply) => {
    for (const [slot, [text, value]] of Object.entries(reply.values)) {
      for (const element of slots.get(slot) ?? []) {
        if (element.hasAttribute("data-out")) {
          setText(element, text);
          element.setAttribute("data-value", value);
        } else {
          const holds = !["", "0", "false"].includes(value);
          element.toggleAttribute("hidden", holds === element.hasAttribute("data-unless"));
        }
      }
    }
  });
}
