// Gathers the files that the scripts from shardwise_site.runtime carry.
import { watchdog } from "./watchdog.js";

/** @typedef {{url: string, bytes: number, sha256?: string}} Script */
/** @typedef {Record<string, string>} Pieces a piece of each file, as text, by its name */

const SILENT_SECONDS = 25;
// Only a whole script shows that bytes are arriving, so on a slow line they come one at a time.
const MOST_AT_ONCE = 4;
const [QUICK_MS, SLOW_MS] = [1500, 10_000];

self.shardwisePayload ??= {};
/** @type {Record<string, Pieces>} by the script's name */
const registered = self.shardwisePayload;
/** @type {Set<string>} scripts that were not part of the page */
const downloaded = new Set();
/** @type {Set<string>} scripts that were asked for and have not arrived */
const unanswered = new Set();
/** One for each download under way. Any arrival shows that the line is alive. @type {Set<{reset(): void}>} */
const silences = new Set();
let bypassCaches = false;
/** @type {(name: string, script: Script) => Promise<Pieces | null>} */
let borrow = async () => null;

/** @param {Script} script */
const nameOf = (script) => script.url.split(/[?#]/)[0].split("/").pop();
const failure = (name, what) => new Error(`Part of the engine (${name}) ${what}.`);

/**
 * Names another source, which is asked first. It must check what it gives, or give null.
 * @param {typeof borrow} source
 */
export function borrowWith(source) {
  borrow = source;
}

/**
 * @param {string} name
 * @param {string} url
 * @returns {Promise<Pieces>}
 */
function runScript(name, url) {
  const element = Object.assign(document.createElement("script"), { src: url });
  return new Promise((resolve, reject) => {
    element.onerror = () => reject(failure(name, "could not be downloaded"));
    element.onload = () =>
      name in registered ? resolve(registered[name]) : reject(failure(name, "is damaged"));
    document.head.append(element);
  }).finally(() => element.remove());
}

/**
 * @param {Script} script
 * @returns {Promise<Pieces>}
 */
async function download(script) {
  const name = nameOf(script);
  // The same address would join a request that has stalled, or meet a damaged copy in a cache.
  const isRetry = bypassCaches || unanswered.has(name);
  unanswered.add(name);
  downloaded.add(name);
  const fetchPieces = async () =>
    isRetry
      ? runScript(name, `${script.url}?retry=${Date.now()}`)
      : ((await borrow(name, script)) ?? runScript(name, script.url));
  const arrival = fetchPieces();
  let silence;
  const stalled = new Promise((_, reject) => {
    const error = Object.assign(failure(name, "is taking too long to download"), { arrival });
    silence = watchdog(SILENT_SECONDS, () => reject(error));
  });
  silences.add(silence);
  const pieces = await Promise.race([arrival, stalled]).finally(() => {
    silence.cancel();
    silences.delete(silence);
  });
  for (const other of silences) other.reset();
  unanswered.delete(name);
  registered[name] = pieces;
  return pieces;
}

/**
 * Downloads the scripts that the page does not hold yet.
 * @param {Script[]} scripts may be empty if the page holds them all
 * @param {(fraction: number) => void} onProgress
 * @param {(files: Record<string, string[]>) => void} [onMore] sees the files grow, script by script and in order
 * @returns {Promise<Record<string, string[]>>} the pieces of each packed file, as text
 */
export async function gatherFiles(scripts, onProgress, onMore = () => {}) {
  // A copy, since another start may release the shared one meanwhile.
  const held = { ...registered };
  const waiting = scripts.filter((script) => !(nameOf(script) in held));
  const sizeOf = (some) => some.reduce((sum, script) => sum + script.bytes, 0);
  const total = sizeOf(scripts);
  let arrived = total - sizeOf(waiting);
  let failed = false;
  let [underWay, atOnce] = [0, 1];

  const files = {};
  const unread = scripts.length ? scripts.map(nameOf) : Object.keys(held);
  function readInOrder() {
    while (unread[0] in held) {
      for (const [file, piece] of Object.entries(held[unread.shift()]))
        files[file] = [...(files[file] ?? []), piece];
      onMore(files);
    }
  }

  /** Starts as many as the line allows, and resolves when they and all that they start have arrived. */
  function downloadMore() {
    const next = waiting.splice(0, Math.max(0, atOnce - underWay));
    underWay += next.length;
    return Promise.all(next.map(downloadAndGoOn));
  }

  /** @param {Script} script */
  async function downloadAndGoOn(script) {
    const startedAt = performance.now();
    held[nameOf(script)] = await download(script);
    const took = performance.now() - startedAt;
    if (took < QUICK_MS) atOnce = MOST_AT_ONCE;
    if (took > SLOW_MS) atOnce = 1;
    underWay--;
    arrived += script.bytes;
    if (failed) return;
    onProgress(arrived / total);
    readInOrder();
    await downloadMore();
  }

  if (waiting.length) onProgress(arrived / total);
  readInOrder();
  await downloadMore().catch((error) => {
    failed = true;
    // recover.js finds out whether the site has been deployed again.
    dispatchEvent(new Event("shardwise:missing"));
    throw error;
  });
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
