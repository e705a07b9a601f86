import { placeBeside } from "../text/popover.js";

/** @type {AbortController | null} */
let showing = null;

/**
 * Says beside a control why its input was refused or changed. It stays until the reader's next input.
 * @param {Element | null} control null takes the message away
 * @param {string} [text]
 * @param {boolean} [refused]
 */
export function showMessage(control, text = "", refused = false) {
  showing?.abort();
  showing = null;
  if (!control) return;
  const message = document.getElementById("sw-message");
  message.textContent = text.replace(/^(a|the|unknown) /, (word) => word[0].toUpperCase() + word.slice(1));
  if (!text.endsWith(".")) message.append(".");
  placeBeside(message, control);
  const marked = refused && control.matches(".scrub");
  if (marked) control.setAttribute("aria-invalid", "true");

  showing = new AbortController();
  const { signal } = showing;
  signal.addEventListener("abort", () => {
    message.hidden = true;
    if (marked) control.removeAttribute("aria-invalid");
  });
  addEventListener("scroll", () => placeBeside(message, control), { signal });
  addEventListener("pointerdown", () => showMessage(null), { signal });
  addEventListener("keydown", (event) => event.key === "Escape" && showMessage(null), { signal });
}
