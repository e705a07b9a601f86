/** Copies or saves the export that the page shows. */

import { copyFrom } from "../clipboard.js";
import { showMessage } from "../message.js";

export function offerExport() {
  const part = document.querySelector('[data-part="export"]');
  part?.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (!button) return;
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
