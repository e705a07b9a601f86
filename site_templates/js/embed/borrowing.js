/** Takes the runtime from the page round the frame, which downloads it once for all its frames. */

import { borrowWith } from "../engine/payload.js";

// The host page may not have run embed.js yet when the frame starts, or may have none.
const OFFER_MS = 1000;

/**
 * @param {string} text
 * @returns {Promise<string>} in hexadecimal
 */
async function sha256(text) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return [...new Uint8Array(digest)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function borrowFromHost() {
  // A page on plain HTTP cannot check a digest, so it takes nothing.
  if (!crypto.subtle) return;
  const folder = new URL("../assets/", location.href).href;
  let offered = false;
  const patience = new Promise((resolve) => {
    setTimeout(resolve, OFFER_MS);
    addEventListener("message", ({ source, data }) => {
      if (source !== parent || data?.shardwise !== "lending" || data.folder !== folder) return;
      offered = true;
      resolve();
    });
  });

  borrowWith(async (name, script) => {
    await patience;
    if (!offered) return null;
    const { port1, port2 } = new MessageChannel();
    const { data: lent } = await new Promise((resolve) => {
      port1.onmessage = resolve;
      parent.postMessage({ shardwise: "borrow", folder, name }, "*", [port2]);
    });
    port1.close();
    // The digest is in the frame's own page, which came from the site.
    return typeof lent === "string" && (await sha256(lent)) === script.sha256 ? JSON.parse(lent) : null;
  });
}
