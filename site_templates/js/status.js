/** Tells the reader how the engine is doing, and what a damaged link lost. */

const DOWNLOAD_SHARE = 0.7;
const MOST_REMARKS = 6;

/** @param {import("./client.js").Client} client */
export function showStatus(client) {
  const root = document.documentElement;
  const status = document.getElementById("sw-status");
  const [words, progress, retry] = status.children;
  const linkNotice = document.getElementById("sw-link-notice");
  let doing = "";

  const describe = () => {
    const stale = root.hasAttribute("data-stale") ? " The greyed numbers are not yet current." : "";
    if (words.textContent !== doing + stale) words.textContent = doing + stale;
  };
  const enter = (state, text) => {
    root.dataset.engine = state;
    doing = text;
    status.hidden = state === "ready";
    progress.hidden = state !== "loading";
    retry.hidden = state !== "failed";
    describe();
  };

  client.on("progress", (fraction, phase) => {
    const downloading = phase === "download";
    enter("loading", downloading ? "Downloading the engine…" : "Starting the engine…");
    progress.value = downloading
      ? fraction * DOWNLOAD_SHARE
      : DOWNLOAD_SHARE + fraction * (1 - DOWNLOAD_SHARE);
  });
  client.on("ready", () => enter("ready", ""));
  client.on("failed", (error) => {
    document.body.removeAttribute("aria-busy");
    enter("failed", `The engine failed, so the numbers will not change. ${error.message}`);
  });
  client.on("action", () => {
    if (client.ready) {
      document.body.setAttribute("aria-busy", "true");
      return;
    }
    root.toggleAttribute("data-stale", true);
    describe();
  });
  client.on("release", () => {
    if (client.ready && client.behind) document.body.setAttribute("aria-busy", "true");
  });
  client.on("reply", (reply) => {
    if (!client.behind) document.body.removeAttribute("aria-busy");
    if (root.hasAttribute("data-stale")) root.removeAttribute("data-stale");
    const dropped = reply.remarks.filter((remark) => remark.fromLink).map((remark) => `• ${remark.text}`);
    if (!dropped.length) return;
    const more = dropped.length > MOST_REMARKS ? [`and ${dropped.length - MOST_REMARKS} more`] : [];
    const lines = [
      "Part of this link was dropped; the rest is kept.",
      ...dropped.slice(0, MOST_REMARKS),
      ...more,
    ];
    linkNotice.firstElementChild.textContent = lines.join("\n");
    linkNotice.hidden = false;
  });
  retry.addEventListener("click", () => client.start());
  linkNotice.lastElementChild.addEventListener("click", () => {
    linkNotice.hidden = true;
  });
}
