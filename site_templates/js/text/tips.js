/** Opens a live value to its formula, and a symbol to its definition. A symbol lights up wherever it stands. */

import { placeBeside } from "./popover.js";

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 * @returns {HTMLElement}
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} name */
function symbol(name) {
  const [base, subscript] = name.split("_");
  const made = element("span", "", base, ...(subscript ? [element("sub", "", subscript)] : []));
  made.dataset.sym = name;
  return made;
}

/** @param {{name: string, symbols: (string | {symbol: string})[], numbers: string, result: string}} line */
function formula({ name, symbols, numbers, result }) {
  const pieces = symbols.map((piece) => (typeof piece === "string" ? piece : symbol(piece.symbol)));
  const sides = [
    name && [symbol(name)],
    pieces.length && pieces,
    numbers && [numbers],
    [element("strong", "", result)],
  ];
  // The formula itself takes a line a side; the steps that it names take one line each.
  const equals = () => (name ? [" = "] : [element("br", ""), "= "]);
  const children = sides.filter(Boolean).flatMap((side, at) => (at ? [...equals(), ...side] : side));
  return element("p", name ? "step" : "", ...children);
}

/**
 * @param {import("../engine/client.js").Client} client
 * @param {Record<string, string>} meanings the symbols' definitions
 */
export function startTips(client, meanings) {
  const tip = document.getElementById("sw-tip");
  /** @type {HTMLElement | null} */
  let anchor = null;
  let pinned = false;
  let lit = "";
  let leaving = 0;

  const show = (...children) => {
    tip.replaceChildren(...children);
    placeBeside(tip, anchor);
  };
  const close = () => {
    clearTimeout(leaving);
    anchor?.removeAttribute("aria-describedby");
    anchor = null;
    pinned = false;
    tip.hidden = true;
  };
  const open = (target) => {
    clearTimeout(leaving);
    if (target === anchor) return;
    close();
    anchor = target;
    anchor.setAttribute("aria-describedby", tip.id);
    if (!target.matches(".live")) {
      show(element("p", "", symbol(target.dataset.sym), ": ", meanings[target.dataset.sym]));
    } else if (client.ready) {
      client.refresh();
    } else {
      show(element("p", "meaning", "The formula appears once the engine is running."));
    }
  };
  const light = (name = "") => {
    if (name === lit) return;
    lit = name;
    for (const other of document.querySelectorAll("[data-sym].lit")) other.classList.remove("lit");
    for (const other of document.querySelectorAll(`[data-sym="${CSS.escape(name)}"]`))
      other.classList.add("lit");
  };
  const targetOf = (event) => {
    const target = event.target.closest?.(".live, [data-sym]:not(.scrub, #sw-tip *, button *)");
    return target && (target.matches(".live") || target.dataset.sym in meanings) ? target : null;
  };

  client.on("request", (request) => {
    if (anchor?.matches(".live")) request.explain = Number(anchor.dataset.slot);
  });
  client.on("reply", ({ explanation }, request) => {
    if (anchor && !(anchor.isConnected && anchor.getClientRects().length)) close();
    if (!explanation || !anchor || request.explain !== Number(anchor.dataset.slot)) return;
    const words = [explanation.meaning, explanation.reason].filter(Boolean);
    const parts = [...words.map((text) => element("p", "meaning", text)), ...explanation.lines.map(formula)];
    if (parts.length) show(...parts);
  });

  document.addEventListener("pointerover", (event) => {
    if (event.buttons) return;
    light(event.target.closest?.("[data-sym]")?.dataset.sym);
    if (pinned || event.pointerType === "touch") return;
    const target = targetOf(event);
    clearTimeout(leaving);
    if (target) return open(target);
    // Tabbing to a value may scroll the page under a pointer that is at rest.
    if (!anchor || anchor.matches(":focus-visible") || tip.contains(event.target)) return;
    // The delay lets the pointer cross the gap to the tip.
    leaving = setTimeout(close, 120);
  });
  document.addEventListener("focusin", (event) => {
    if (!pinned && event.target.matches(".live")) open(event.target);
  });
  document.addEventListener("focusout", (event) => {
    if (!pinned && event.target === anchor) close();
  });
  const togglePin = (target) => {
    if (pinned && target === anchor) return close();
    open(target);
    pinned = true;
  };
  document.addEventListener("click", (event) => {
    const target = targetOf(event);
    if (target) {
      togglePin(target);
      light(target.dataset.sym);
    } else if (!event.target.closest("[data-var], [data-set], #sw-tip")) {
      // A pinned formula stays open while the reader changes its inputs.
      close();
    }
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") close();
    if ((event.key === "Enter" || event.key === " ") && event.target.matches(".live")) {
      event.preventDefault();
      togglePin(event.target);
    }
  });
  addEventListener("scroll", () => {
    if (!anchor || tip.hidden) return;
    const { top, bottom } = anchor.getBoundingClientRect();
    if (bottom < 0 || top > innerHeight) close();
    else placeBeside(tip, anchor);
  });
}
