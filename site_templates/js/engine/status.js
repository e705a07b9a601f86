/** Tells the reader how the engine is doing, and what a damaged link lost. */

const DOWNLOAD_SHARE = 0.7;
const MOST_REMARKS = 6;
const GREYED = "The greyed numbers are not yet current.";

/** @param {import("./client.js").Client} client */
export function showStatus(client) {
  const root = document.documentElement;
  const status = document.getElementById("sw-status");
  const [words, progress, retry] = status.children;
  const linkNotice = document.getElementById("sw-link-notice");
  let doing = "";
  /** What became of the reader's input while there is no engine. */
  let meanwhile = "";

  const describe = () => {
    const text = [doing, meanwhile || (root.hasAttribute("data-stale") && GREYED)].filter(Boolean).join(" ");
    if (words.textContent !== text) words.textContent = text;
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
    const which = client.answersEarly ? "most" : "the";
    enter("failed", `The engine failed, so ${which} numbers will not change. ${error.message}`);
  });
  client.on("action", (action) => {
    if (client.ready) document.body.setAttribute("aria-busy", "true");
    if (client.ready && !client.answersEarly) return;
    root.toggleAttribute("data-stale", true);
    meanwhile = action.load ? "" : `This change has to wait for it. ${GREYED}`;
    describe();
  });
  client.on("early", (_answer, partial) => {
    root.removeAttribute("data-stale");
    meanwhile = partial ? `Meanwhile only the opening is answered. ${GREYED}` : "";
    describe();
  });
  client.on("release", () => {
    if (client.ready && client.behind) document.body.setAttribute("aria-busy", "true");
  });
  client.on("reply", (reply) => {
    if (!client.behind) document.body.removeAttribute("aria-busy");
    if (root.hasAttribute("data-stale")) root.removeAttribute("data-stale");
    meanwhile = "";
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
