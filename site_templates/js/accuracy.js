/** The accuracy page. Its figures were computed at build time, so it starts no engine. */

import { startTables } from "./controls/tables.js";
import { startCrosshairs } from "./figures/crosshair.js";
import { keepOffline } from "./offline/keep.js";
import { scrollToSection } from "./state/address.js";
import { trackContents } from "./text/contents.js";

/** Holds on to the state that a reader arrives with, and hands it to the links that lead back. */
function passStateOn() {
  let state = "";
  const follow = () => {
    const parts = location.hash.slice(1).replaceAll("&amp;", "&").split("&");
    const plain = !location.hash.includes("=");
    const section = plain ? parts[0] : parts.find((part) => part.startsWith("at="))?.slice(3);
    if (!plain) state = parts.filter((part) => part.includes("=") && !part.startsWith("at=")).join("&");
    const fragmentAt = (id) => (state ? `#${state}${id ? `&at=${id}` : ""}` : id ? `#${id}` : "");
    for (const link of document.querySelectorAll("a[data-carry]")) {
      link.setAttribute("href", link.getAttribute("href").split("#")[0] + fragmentAt(link.dataset.carry));
    }
    if (!plain && section) scrollToSection(section);
    try {
      // A link to a section names no state, and a reload should still find it.
      if (plain && state) history.replaceState(null, "", location.href.split("#")[0] + fragmentAt(section));
    } catch {
      // Some frames forbid this call. The links hold the state without it.
    }
  };
  follow();
  addEventListener("hashchange", follow);
}

const toggle = document.querySelector(".contents-toggle");
toggle?.addEventListener("click", () => {
  toggle.setAttribute("aria-expanded", String(toggle.getAttribute("aria-expanded") !== "true"));
});
passStateOn();
startTables();
startCrosshairs();
trackContents();
addEventListener("load", keepOffline);
document.documentElement.toggleAttribute("data-opened", true);
document.documentElement.removeAttribute("data-stale");
document.documentElement.dataset.engine = "ready";
