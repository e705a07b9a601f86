/** embed.js, for the page round the frames: it sizes them, sets and hears their state, and lends them the runtime. */

import { holdStill } from "./held.js";
import { lend } from "./lending.js";
import { entriesOf } from "./messages.js";

const TALLEST_PX = 20_000;

/** Frames that are listening. @type {WeakSet<HTMLIFrameElement>} */
const listening = new WeakSet();
/** @type {WeakMap<HTMLIFrameElement, object[]>} */
const waiting = new WeakMap();

const frames = () => [...document.querySelectorAll("iframe[data-shardwise]")];
const frameOf = (source) => source && frames().find((frame) => frame.contentWindow === source);
// A sandboxed frame has no origin to name.
const post = (frame, message) => frame.contentWindow?.postMessage(message, "*");
const greet = (frame) => post(frame, { shardwise: "hello" });

/**
 * @param {"set" | "load"} kind
 * @returns {(frame: HTMLIFrameElement, state: Record<string, string | number>) => void}
 */
const sender = (kind) => (frame, state) => {
  if (!frames().includes(frame)) throw new TypeError(`shardwise.${kind} needs an <iframe data-shardwise>`);
  const entries = entriesOf(state);
  if (!entries) throw new TypeError(`shardwise.${kind} needs names with text or numbers, such as {B: "4M"}`);
  const message = { shardwise: kind, state: Object.fromEntries(entries) };
  if (listening.has(frame)) post(frame, message);
  else waiting.set(frame, [...(waiting.get(frame) ?? []), message]);
};

/**
 * @param {HTMLIFrameElement} frame
 * @param {number} height of its content
 * @returns {boolean} whether it shows all of it, which this page's styles may prevent
 */
function resize(frame, height) {
  frame.style.boxSizing = "content-box";
  frame.style.height = `${Math.min(Math.ceil(height), TALLEST_PX)}px`;
  return frame.clientHeight >= Math.floor(height);
}

/** @param {MessageEvent} event */
function hear({ source, data }) {
  const frame = frameOf(source);
  if (!frame) return;
  if (data?.shardwise === "loaded") {
    greet(frame);
  } else if (data?.shardwise === "size" && Number.isFinite(data.height) && data.height >= 0) {
    const fit = () => data.height > 0 && resize(frame, data.height);
    if (Number.isFinite(data.move?.from) && Number.isFinite(data.move.by)) holdStill(frame, data.move, fit);
    else fit();
    listening.add(frame);
    for (const message of waiting.get(frame) ?? []) post(frame, message);
    waiting.delete(frame);
  } else if (data?.shardwise === "state" && entriesOf(data.state) && Array.isArray(data.remarks)) {
    const detail = {
      state: Object.fromEntries(entriesOf(data.state)),
      remarks: data.remarks.filter((remark) => typeof remark === "string"),
      byReader: data.byReader === true,
    };
    frame.dispatchEvent(new CustomEvent("shardwise:state", { bubbles: true, detail }));
  }
}

/** @param {string} folder the assets of the site that this script came from */
function offerRuntime(folder) {
  const offer = (frame) => post(frame, { shardwise: "lending", folder });
  frames().forEach(offer);
  // A page may have frames from several sites, and each site's script lends only its own runtime.
  const mark = Symbol.for(`shardwise ${folder}`);
  if (window[mark]) return;
  window[mark] = true;
  addEventListener("message", async ({ source, data, ports: [port] }) => {
    const frame = frameOf(source);
    if (frame && data?.shardwise === "loaded") offer(frame);
    if (frame && data?.shardwise === "borrow" && data.folder === folder)
      port?.postMessage(await lend(folder, data.name));
  });
}

// Every snippet brings this script along. An element whose id is "shardwise" is not an own property.
if (!Object.hasOwn(window, "shardwise")) {
  window.shardwise = { set: sender("set"), load: sender("load") };
  addEventListener("message", hear);
}
frames().forEach(greet);
if (document.currentScript?.src) offerRuntime(new URL("assets/", document.currentScript.src).href);
