/**
 * Browsers give sandboxed frames no shared cache, so embed.js downloads the runtime once, and lends it to each.
 * Neither side trusts the other: borrowing.js checks what it is lent.
 */

import { watchdog } from "../engine/watchdog.js";

// A little less than a frame waits, so that no frame joins a download that another has given up on.
const SILENT_SECONDS = 20;
const RUNTIME_SCRIPT = /^[a-z0-9-]+\.[0-9a-f]{12}\.js$/;

/** @type {Map<string, Promise<string | null>>} */
const downloads = new Map();
/** The same address would join the request that has stalled. @type {Set<string>} */
const stalled = new Set();

/**
 * @param {string} folder
 * @param {string} name
 * @returns {Promise<string | null>} what the script carries, as JSON
 */
async function download(folder, name) {
  const element = document.createElement("script");
  const silence = watchdog(SILENT_SECONDS, () => {
    stalled.add(name);
    downloads.delete(name);
  });
  await new Promise((resolve) => {
    element.onload = resolve;
    element.onerror = resolve;
    element.src = folder + name + (stalled.has(name) ? `?retry=${Date.now()}` : "");
    document.head.append(element);
  }).catch(() => {
    // This page's policy forbids it, so each frame will download its own.
  });
  silence.cancel();
  element.remove();
  const pieces = self.shardwisePayload?.[name];
  delete self.shardwisePayload?.[name];
  if (!pieces) downloads.delete(name);
  return pieces ? JSON.stringify(pieces) : null;
}

/**
 * The script runs in this page, so a frame may name only a part of the runtime, from embed.js's own site.
 * @param {string} folder that site's assets
 * @param {unknown} name
 * @returns {Promise<string | null>}
 */
export async function lend(folder, name) {
  if (typeof name !== "string" || !RUNTIME_SCRIPT.test(name)) return null;
  if (!downloads.has(name)) downloads.set(name, download(folder, name));
  return downloads.get(name);
}
