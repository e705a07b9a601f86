import { copyFrom } from "../clipboard.js";
import { lastingAddress } from "../state/lasting-link.js";
import { finishTyping, untilAnswered } from "../state/pending.js";
import { currentSection } from "../text/contents.js";
import { setText } from "../text/values.js";

/**
 * The sticky bar's own parts: its summary, reset and copy-link buttons, and whatever folds away.
 * @param {import("../engine/client.js").Client} client
 */
export function startBar(client) {
  const reset = document.getElementById("sw-reset");
  const copy = document.getElementById("sw-copy");
  const offerReset = (offered) => reset.setAttribute("aria-disabled", String(!offered));

  client.on("action", (action) => {
    if (!client.ready) offerReset(!action.reset);
  });
  client.on(["early", "reply"], (reply) => {
    offerReset(reply.canReset);
    for (const summary of document.querySelectorAll(".bar [data-shows]")) {
      const view = reply.controls[summary.dataset.shows];
      if (view) setText(summary, view.text);
    }
  });
  reset.addEventListener("click", () => client.reset());
  copy.addEventListener("click", () => {
    // Only a running engine is worth waiting for: it writes each value exactly, and drops what it refuses.
    finishTyping();
    const address = () => lastingAddress(client.manifest, currentSection());
    copyFrom(copy, client.ready && client.pending.length ? untilAnswered(client).then(address) : address());
  });

  for (const toggle of document.querySelectorAll("[data-toggle]")) {
    toggle.addEventListener("click", () => {
      toggle.setAttribute("aria-expanded", String(toggle.getAttribute("aria-expanded") !== "true"));
    });
  }
}
