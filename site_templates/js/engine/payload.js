// Gathers the files that the scripts from shardwise_site.runtime carry.
import { watchdog } from "./watchdog.js";

/** @typedef {{url: string, bytes: number}} Script */

const STALLED_SECONDS = 120;
// With every script in flight at once, all would finish together and progress would jump from 0 to 1.
const PARALLEL_DOWNLOADS = 4;

self.shardwisePayload ??= {};
/** @type {Record<string, Record<string, string>>} script name → file name → a base64 piece */
const registered = self.shardwisePayload;
/** @type {Set<string>} scripts that were not part of the page */
const downloaded = new Set();
let bypassCaches = false;

/** @param {Script} script */
const nameOf = (script) => script.url.split(/[?#]/)[0].split("/").pop();

/**
 * @param {Script} script
 * @returns {Promise<Record<string, string>>} the pieces that it carries
 */
function download(script) {
  const name = nameOf(script);
  const element = document.createElement("script");
  // A damaged copy may sit in a cache, which only a new address gets past.
  element.src = bypassCaches ? `${script.url}?retry=${Date.now()}` : script.url;
  downloaded.add(name);
  let timeout;
  return new Promise((resolve, reject) => {
    const fail = (what) => reject(new Error(`Part of the engine (${name}) ${what}.`));
    timeout = watchdog(STALLED_SECONDS, () => fail("is taking too long to download"));
    element.onerror = () => fail("could not be downloaded");
    element.onload = () => {
      if (name in registered) return resolve(registered[name]);
      bypassCaches = true;
      return fail("is damaged");
    };
    document.head.append(element);
  }).finally(() => {
    timeout.cancel();
    element.remove();
  });
}

/**
 * Downloads the scripts that the page does not hold yet.
 * @param {Script[]} scripts may be empty if the page holds them all
 * @param {(fraction: number) => void} onProgress
 * @returns {Promise<Record<string, string[]>>} base64 pieces of each gzipped file
 */
export async function gatherFiles(scripts, onProgress) {
  // A copy, since another start may release the shared one meanwhile.
  const held = { ...registered };
  const waiting = scripts.filter((script) => !(nameOf(script) in held));
  const sizeOf = (some) => some.reduce((sum, script) => sum + script.bytes, 0);
  const total = sizeOf(scripts);
  let arrived = total - sizeOf(waiting);
  let failed = false;

  async function downloadInTurn() {
    while (waiting.length && !failed) {
      const script = waiting.shift();
      held[nameOf(script)] = await download(script);
      arrived += script.bytes;
      if (!failed) onProgress(arrived / total);
    }
  }

  if (waiting.length) onProgress(arrived / total);
  await Promise.all(Array.from({ length: PARALLEL_DOWNLOADS }, downloadInTurn)).catch((error) => {
    failed = true;
    throw error;
  });

  const files = {};
  for (const name of scripts.length ? scripts.map(nameOf) : Object.keys(held)) {
    for (const [file, piece] of Object.entries(held[name])) files[file] = [...(files[file] ?? []), piece];
  }
  return files;
}

/**
 * Frees what can be downloaded again.
 * @param {{damaged: boolean}} why
 */
export function releaseDownloads({ damaged }) {
  bypassCaches = damaged;
  for (const name of downloaded) delete registered[name];
  downloaded.clear();
}
