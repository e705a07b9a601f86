/** embed.js, for the page round the frames: it sizes them, and sets and hears their state. */

import { entriesOf } from "./messages.js";

const TALLEST_PX = 20_000;

/** Frames that are listening. @type {WeakSet<HTMLIFrameElement>} */
const listening = new WeakSet();
/** @type {WeakMap<HTMLIFrameElement, object[]>} */
const waiting = new WeakMap();

const frames = () => [...document.querySelectorAll("iframe[data-shardwise]")];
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

/** @param {MessageEvent} event */
function hear({ source, data }) {
  const frame = source && frames().find((candidate) => candidate.contentWindow === source);
  if (!frame) return;
  if (data?.shardwise === "loaded") {
    greet(frame);
  } else if (data?.shardwise === "size" && Number.isFinite(data.height) && data.height >= 0) {
    if (data.height) {
      frame.style.boxSizing = "content-box";
      frame.style.height = `${Math.min(Math.ceil(data.height), TALLEST_PX)}px`;
    }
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

// Every snippet brings this script along. An element whose id is "shardwise" is not an own property.
if (!Object.hasOwn(window, "shardwise")) {
  window.shardwise = { set: sender("set"), load: sender("load") };
  addEventListener("message", hear);
}
frames().forEach(greet);
