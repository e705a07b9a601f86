/**
 * Steps in when a page's own files do not arrive. A cache may hold a page for longer than the server keeps
 * the assets that it names, so this script alone keeps its address from one deployment to the next. It meets
 * pages of other deployments, and must go on understanding the attributes and events that it uses here.
 */

const STALLED_MS = 20_000;

const root = document.documentElement;
const address = document.currentScript.src;
const [navigation] = performance.getEntriesByType("navigation");
// A reload that brought the same page back must not lead to another, unless the reader tries again.
let mayReload = navigation !== undefined && navigation.type !== "reload";

const isOpen = () => root.hasAttribute("data-opened");
const isStyled = () => getComputedStyle(root).getPropertyValue("--paper") !== "";

/**
 * It comes as a script, since a sandboxed frame may read nothing else without special headers.
 * @returns {Promise<string | undefined>} the deployment that the server has now, if it answers
 */
function presentDeployment() {
  const script = document.createElement("script");
  script.src = new URL(`deployment.js?at=${Date.now()}`, address);
  return new Promise((resolve) => {
    script.onload = () => resolve(self.shardwiseDeployment);
    script.onerror = () => resolve(undefined);
    setTimeout(resolve, STALLED_MS / 4);
    document.head.append(script);
  });
}

/** @returns {Promise<boolean>} whether the site was deployed again, and the page is on its way there */
async function reloadIfReplaced() {
  if (!mayReload) {
    mayReload = true;
    return false;
  }
  const present = await presentDeployment();
  if (!present || present === root.dataset.deployment) return false;
  dispatchEvent(new Event("shardwise:reloading"));
  location.reload();
  return true;
}

function showNotice() {
  if (document.getElementById("sw-unloaded")) return;
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const notice = make("div", { id: "sw-unloaded", className: "notice", role: "alert" });
  const words = isOpen()
    ? "Part of this page did not load."
    : "This page did not load, so its numbers are the defaults and will not change.";
  notice.append(
    make("p", { textContent: words }),
    make("button", { type: "button", textContent: "Reload", onclick: () => location.reload() }),
  );
  (isStyled() ? document.getElementById("sw-status").parentElement : document.body).prepend(notice);
  if (!isOpen()) root.dataset.engine = "failed";
}

async function check() {
  const isWhole = isOpen() && isStyled() && root.classList.contains("scripted");
  if (isWhole) document.getElementById("sw-unloaded")?.remove();
  else if (!(await reloadIfReplaced())) showNotice();
}

// The page's script is deferred, so by this event it has either run or failed.
if (navigation?.domContentLoadedEventStart) {
  check();
} else {
  addEventListener("DOMContentLoaded", check);
  setTimeout(() => document.readyState === "interactive" && !isOpen() && showNotice(), STALLED_MS);
}
addEventListener("shardwise:missing", reloadIfReplaced);
