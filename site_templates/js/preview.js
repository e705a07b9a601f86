/** Added to each page by `shardwise serve`: reloads it after a build, and shows its error or warnings. */

const POLL_MS = 200;
const { version } = document.currentScript.dataset;

// Styled here, since a site that has never built has no style sheet.
const banner = Object.assign(document.createElement("div"), { id: "sw-build-error", role: "alert" });
banner.style.cssText = `position: fixed; inset: 0 0 auto; z-index: 100; padding: 14px 18px; background: #8a1c12;
  color: #fff; font: 14px / 1.5 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere`;

// At the foot and easy to fold away, since the author may have meant what it warns of.
const warnings = Object.assign(document.createElement("details"), { id: "sw-build-warnings", open: true });
warnings.style.cssText = `position: fixed; inset: auto 0 0; z-index: 100; margin: 0; border: 0; border-radius: 0;
  padding: 10px 18px; max-height: 35vh; overflow: auto; background: #fdf0c4; color: #3d2f00;
  font: 13px / 1.5 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere`;
const summary = warnings.appendChild(document.createElement("summary"));
summary.style.cssText = "color: inherit; font: inherit; font-weight: 700; padding: 0; cursor: pointer";
const lines = warnings.appendChild(document.createTextNode(""));

/** @param {string[]} found */
function showWarnings(found) {
  if (!found.length) return warnings.remove();
  if (warnings.isConnected && lines.data === found.join("\n")) return;
  summary.textContent = found.length === 1 ? "The build has a warning" : "The build has warnings";
  lines.data = found.join("\n");
  document.body.append(warnings);
}

async function check() {
  try {
    const build = await (await fetch("_preview.json")).json();
    if (build.version !== version) return location.reload();
    const text = `The build failed. This page follows once it is mended.\n${build.error}`;
    if (banner.textContent !== text) banner.textContent = text;
    if (!build.error) banner.remove();
    else if (!banner.isConnected) document.body.append(banner);
    showWarnings(build.warnings);
  } catch {
    // The server has stopped, and may come back.
  }
  setTimeout(check, POLL_MS);
}

check();
