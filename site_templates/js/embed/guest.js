/** A page inside someone else's: it starts Python only when it must, and talks to embed.js. */

import { borrowFromHost } from "./borrowing.js";
import { trackControlInUse } from "./held.js";
import { entriesOf } from "./messages.js";

/** @typedef {import("../engine/client.js").Client} Client */

// Read before the page writes its own address.
const resumed = history.state?.resume;

/**
 * A frame reloads itself when it finds its runtime gone, and the reader should not have to begin again.
 * @param {() => void} start
 */
function resumeAfterReload(start) {
  let focused = "";
  addEventListener("focusin", ({ target }) => {
    focused = target.dataset.var ?? "";
  });
  addEventListener("shardwise:reloading", () => {
    if (document.documentElement.dataset.engine !== "idle")
      history.replaceState({ ...history.state, resume: { focused } }, "");
  });
  if (!resumed) return;
  start();
  const controls = [...document.querySelectorAll("[data-var]")];
  const control = controls.find((one) => one.dataset.var === resumed.focused && one.checkVisibility());
  if (document.hasFocus()) control?.focus({ preventScroll: true });
}

/**
 * Python is needed when the reader reaches for the page, or when it is in view with a state to compute.
 * @param {Client} client
 */
function startWhenNeeded(client) {
  const waiting = new AbortController();
  let inView = false;
  const start = () => {
    waiting.abort();
    observer.disconnect();
    client.start();
  };
  const startIfOwed = () => !waiting.signal.aborted && inView && client.pending.length > 0 && start();
  const observer = new IntersectionObserver((entries) => {
    inView = entries.at(-1).isIntersecting;
    startIfOwed();
  });
  observer.observe(document.body);
  client.on("action", startIfOwed);
  // A finger that lands here may only be scrolling past.
  addEventListener("pointerdown", (event) => event.pointerType !== "touch" && start(), waiting);
  for (const type of ["click", "focusin"]) addEventListener(type, start, waiting);
  resumeAfterReload(start);
}

/** @param {Client} client */
function talkToHost(client) {
  let greeted = false;
  let obeying = false;
  let byReader = false;
  let remarks = [];
  let told = "";

  const post = (message) => parent.postMessage(message, "*");
  const lastMove = trackControlInUse();
  const tellSize = () => {
    const move = lastMove();
    if (greeted) post({ shardwise: "size", height: document.body.getBoundingClientRect().height, move });
  };
  const tellState = () => {
    const state = JSON.stringify(client.link);
    if (greeted && (state !== told || remarks.length)) {
      post({ shardwise: "state", state: client.link, remarks, byReader });
      told = state;
    }
    byReader = false;
    remarks = [];
  };

  addEventListener("message", ({ source, data }) => {
    if (source !== parent) return;
    if (data?.shardwise === "hello") {
      greeted = true;
      tellSize();
      if (client.ready && !client.pending.length) tellState();
    } else if (["set", "load"].includes(data?.shardwise) && entriesOf(data.state)) {
      obeying = true;
      client[data.shardwise](entriesOf(data.state));
      obeying = false;
    }
  });
  client.on("action", (action) => {
    if (!obeying && !action.load) byReader = true;
  });
  client.on("reply", (reply) => remarks.push(...reply.remarks.map((remark) => remark.text)));
  client.on("settled", tellState);
  const sizes = new ResizeObserver(tellSize);
  // One section may grow by as much as another shrinks.
  for (const box of document.querySelectorAll("body, main > section")) sizes.observe(box);
  post({ shardwise: "loaded" });
}

/** A whole page does not belong in the frame. @param {MouseEvent} event */
function openLinkOutside({ target }) {
  const link = target.closest('a[href]:not([href^="#"], [download])');
  if (link) link.target = "_blank";
}

/** @param {Client} client */
export function beGuest(client) {
  addEventListener("click", openLinkOutside);
  if (parent !== window) {
    borrowFromHost();
    talkToHost(client);
  }
  startWhenNeeded(client);
}
