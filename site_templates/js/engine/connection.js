// Requests to the worker and their answers. Every request settles, whatever becomes of the worker.
import { watchdog } from "./watchdog.js";

/** @typedef {{send(message: object): Promise<any>, close(reason: Error): void}} Connection */

// A worker that the browser kills says nothing, so silence is the only sign.
const SILENT_SECONDS = 90;
// The worker stops an author's function after 5 seconds, unless it is in a loop in C.
const STUCK_SECONDS = 8;
// Every browser on WebKit gives this name, as the HTML standard requires.
export const IS_WEBKIT = navigator.vendor === "Apple Computer, Inc.";

/**
 * @param {string} source the worker's script
 * @param {(fraction: number) => void} onProgress
 * @returns {Connection}
 */
export function connect(source, onProgress) {
  // Only a data: URL gives a module worker on a page from disk or in a sandboxed frame.
  const worker = new Worker(`data:text/javascript,${encodeURIComponent(source)}`, { type: "module" });
  const pending = new Map();
  let lastId = 0;
  let silence = null;
  let stuck = null;
  let closedBy = null;

  /** @param {Error} reason */
  function close(reason) {
    closedBy ??= reason;
    silence?.cancel();
    stuck?.cancel();
    worker.terminate();
    for (const { reject } of pending.values()) reject(closedBy);
    pending.clear();
  }

  /** @param {string} message @param {string} [stuckIn] the author's function that did not return */
  const die = (message, stuckIn) => close(Object.assign(new Error(message), { fatal: true, stuckIn }));

  worker.onerror = (event) => {
    event.preventDefault();
    die(
      event.message
        ? `The engine stopped: ${event.message}`
        : "The browser would not run the engine’s worker.",
    );
  };
  worker.onmessageerror = () => die("The engine sent an answer that could not be read.");
  worker.onmessage = ({ data: { id, progress, running, result, failure } }) => {
    silence?.reset();
    stuck?.cancel();
    if (running) {
      stuck = watchdog(STUCK_SECONDS, () => die(running, running));
      return;
    }
    if (progress !== undefined) return onProgress(progress);
    const error = failure && Object.assign(new Error(failure.message), failure);
    if (error?.fatal) return close(error);
    const request = pending.get(id);
    pending.delete(id);
    if (!pending.size) silence?.cancel();
    return error ? request?.reject(error) : request?.resolve(result);
  };

  /** @param {object} message */
  function send(message) {
    if (closedBy) return Promise.reject(closedBy);
    return new Promise((resolve, reject) => {
      const handedOver = Object.values(message).filter((part) => part instanceof ArrayBuffer);
      worker.postMessage({ id: ++lastId, ...message }, handedOver);
      if (!pending.size) silence = watchdog(SILENT_SECONDS, () => die("The engine stopped answering."));
      pending.set(lastId, { resolve, reject });
    });
  }

  return { send, close };
}
