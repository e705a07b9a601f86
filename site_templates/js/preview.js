/** Added to each page by `shardwise serve`: reloads it after a build, and shows why a build failed. */

const POLL_MS = 200;
const { version } = document.currentScript.dataset;

// Styled here, since a site that has never built has no style sheet.
const banner = Object.assign(document.createElement("div"), { id: "sw-build-error", role: "alert" });
banner.style.cssText = `position: fixed; inset: 0 0 auto; z-index: 100; padding: 14px 18px; background: #8a1c12;
  color: #fff; font: 14px / 1.5 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere`;

async function check() {
  try {
    const build = await (await fetch("_preview.json")).json();
    if (build.version !== version) return location.reload();
    const text = `The build failed. This page follows once it is mended.\n${build.error}`;
    if (banner.textContent !== text) banner.textContent = text;
    if (!build.error) banner.remove();
    else if (!banner.isConnected) document.body.append(banner);
  } catch {
    // The server has stopped, and may come back.
  }
  setTimeout(check, POLL_MS);
}

check();
