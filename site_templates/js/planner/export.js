/** Copies or saves the export that the page shows. */

import { copyFrom } from "../clipboard.js";
import { showMessage } from "../controls/message.js";
import { addressOf } from "../state/address.js";
import { finishTyping } from "../state/pending.js";

/** @param {import("../engine/client.js").Client} client */
export function offerExport(client) {
  const part = document.querySelector('[data-part="export"]');
  if (!part) return;
  // Only the page knows its address, so the engine leaves a place for it.
  const writeAddress = () => {
    const place = part.querySelector("[data-address]");
    const link = Object.entries(client.link);
    if (place) place.textContent = addressOf(link.length ? link : client.manifest.site.opening);
  };
  new MutationObserver(writeAddress).observe(part, { childList: true });
  client.on("settled", writeAddress);
  writeAddress();

  // Where the file opens over the page, it closes as a menu does.
  const close = () => part.closest(".panel")?.querySelector("details[open]")?.removeAttribute("open");
  document.addEventListener("pointerdown", ({ target }) => part.parentElement.contains(target) || close());
  document.addEventListener("keydown", ({ key }) => key === "Escape" && close());

  part.addEventListener("click", ({ target }) => {
    const button = target.closest("button:not([data-set])");
    if (!button) return;
    finishTyping();
    if (part.matches("[data-waiting], [data-stale] *, [data-plan=asked] *")) {
      showMessage(button, "This export is not yet current");
      return;
    }
    const shown = part.querySelector("pre");
    if (button.dataset.key === "copy") {
      copyFrom(button, shown.textContent);
      return;
    }
    const link = document.createElement("a");
    link.download = shown.getAttribute("aria-label");
    link.href = `data:${shown.dataset.mediaType};charset=utf-8,${encodeURIComponent(shown.textContent)}`;
    link.click();
  });
}
