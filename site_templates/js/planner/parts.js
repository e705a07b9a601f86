/** Asks the engine for one slice of planning after another, and puts each finished part into the page. */

import { carryState } from "../state/address.js";
import { markPlace } from "../text/anchoring.js";
import { setText } from "../text/values.js";
import { renameButtons } from "./names.js";

/**
 * @param {HTMLElement} part
 * @param {string} html from the engine, which escapes all text
 */
function replaceContent(part, html) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const unfolded = new Set([...part.querySelectorAll("details[open]")].map(({ dataset }) => dataset.fold));
  part.innerHTML = html;
  for (const details of part.querySelectorAll("details")) details.open = unfolded.has(details.dataset.fold);
  for (const drawing of part.querySelectorAll(".drawing"))
    drawing.dispatchEvent(new Event("redrawn", { bubbles: true }));
  if (!focused) return;
  const keyed = [...part.querySelectorAll("[data-key]")].filter((one) => one.checkVisibility());
  const crosshairs = [...part.querySelectorAll(".crosshair")].filter((one) => one.checkVisibility());
  // A button that took its own advice is gone, so the part stands in for it.
  part.tabIndex = -1;
  const successor = focused.matches(".crosshair")
    ? crosshairs[0]
    : keyed.find(({ dataset }) => dataset.key === focused.dataset.key);
  (successor ?? part).focus({ preventScroll: true });
}

/**
 * Keeps the control in use where it is on the screen while parts above it change height.
 * @param {() => void} change
 */
function holdingStill(change) {
  const anchor = document.querySelector(".scrub.dragging") ?? document.activeElement;
  // The job stays in view beside the answer, or stands above it.
  if (anchor.closest(".rail")) return change();
  const top = () => anchor.getBoundingClientRect().top;
  const before = top();
  change();
  if (anchor.isConnected && before > 0 && before < innerHeight && top() !== before) {
    scrollBy(0, Math.round(top() - before));
    markPlace();
  }
}

/**
 * `<html data-plan>` is "asked" after any input, "searching" once the parts that wait are marked, then "done".
 * @param {import("../engine/client.js").Client} client
 * @param {string} root leads from this page's folder to the site's
 */
export function keepPartsCurrent(client, root) {
  const html = document.documentElement;
  const parts = new Map([...document.querySelectorAll("div[data-part]")].map((el) => [el.dataset.part, el]));
  const panels = document.querySelectorAll('div.panel:not([data-holds=""])');
  const notice = document.getElementById("sw-searching");
  const [words, progress] = notice.children;
  document.getElementById("sw-status").parentElement.prepend(notice);
  let running = false;
  let owed = false;
  let fresh = true;

  // The planner may stand in a site that lacks the pages that it points to.
  const reachable = document.querySelector("[data-reachable]").dataset.reachable.split(" ");
  const pointLinks = (within) => {
    for (const link of within.querySelectorAll("a[data-carry]")) {
      const address = link.getAttribute("href");
      const [, page] = /([^/#]*)(?:#|$)/.exec(address);
      if (!reachable.includes(link.dataset.carry ? `${page}#${link.dataset.carry}` : page)) {
        link.closest(".pointer")?.remove();
        link.replaceWith(...link.childNodes);
      } else if (!address.startsWith(root)) link.setAttribute("href", root + address);
    }
    carryState(within);
  };
  const show = ({ parts: finished, waiting, doing }) => {
    for (const [name, content] of Object.entries(finished)) {
      const part = parts.get(name);
      if (!part) continue;
      fresh = false;
      holdingStill(() => replaceContent(part, content));
      pointLinks(part);
      renameButtons(client, part);
    }
    for (const panel of panels) panel.hidden = !panel.querySelector("div[data-part]:not(:empty), [data-var]");
    for (const [name, part] of parts) part.toggleAttribute("data-waiting", waiting.includes(name));
    notice.hidden = !waiting.length;
    setText(words, `${doing}…`);
    progress.value = 1 - waiting.length / (parts.size + 1);
  };

  async function work() {
    owed = true;
    if (running) return;
    running = true;
    try {
      while (owed && client.ready) {
        owed = false;
        // The worker answers in order, so input that comes meanwhile waits for one slice at most.
        const reply = await client.call({ op: "plan", fresh, parts: [...parts.keys()] });
        show(reply);
        const overtaken = owed || client.pending.length > 0;
        if (!overtaken) html.dataset.plan = reply.waiting.length ? "searching" : "done";
        owed ||= reply.waiting.length > 0;
      }
    } catch (error) {
      notice.hidden = true;
      if (client.ready) client.fail(error);
    }
    running = false;
  }

  if (root) pointLinks(document);
  for (const part of parts.values()) renameButtons(client, part);
  // The page holds the default plan, and its link may ask for another.
  if (client.pending.length) {
    html.dataset.plan = "asked";
    for (const part of parts.values()) part.toggleAttribute("data-waiting", true);
  }
  client.on("action", () => {
    html.dataset.plan = "asked";
  });
  client.on("reply", work);
}
