/** Hands the reader's files to the engine: dropped, chosen or pasted. Only the engine reads them. */

import { element } from "../text/tips.js";
import { renamed } from "./names.js";

// Enough for the engine to see that a file is too large, without reading all of a checkpoint.
const MOST_BYTES = 64_000_001;
const SNIFFED_BYTES = 4096;
const MOST_FILES = 32;
const FEWEST_PASTED = 20;

/**
 * @param {Blob} blob
 * @returns {Promise<string>}
 */
function base64Of(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error("That could not be read; it may be a folder."));
    reader.readAsDataURL(blob);
  });
}

/** A file that is too large is sent by its start, which is enough to say what it is. @param {File} file */
async function packed(file) {
  const base64 = await base64Of(file.size < MOST_BYTES ? file : file.slice(0, SNIFFED_BYTES));
  return { name: file.name, size: file.size, base64 };
}

/** @param {import("../engine/client.js").Client} client */
export function acceptFiles(client) {
  const [picker, text, report] = ["sw-file", "sw-config", "sw-imported"].map((id) =>
    document.getElementById(id),
  );
  const root = document.documentElement;
  let imported = null;
  let latest = 0;

  const say = (words, style = "") => report.replaceChildren(element("p", style, words));
  const fold = () => {
    const hadFocus = document.getElementById("sw-import").contains(document.activeElement);
    for (const id of ["sw-import", "sw-paste"])
      document.querySelector(`[aria-controls="${id}"]`).setAttribute("aria-expanded", "false");
    if (hadFocus) report.focus({ preventScroll: true });
  };

  /** @param {Promise<object>} request */
  async function ask(request) {
    const turn = ++latest;
    try {
      const [asked] = await Promise.all([request, client.start()]);
      const reply = await client.call({ op: "import", example: root.hasAttribute("data-example"), ...asked });
      if (turn !== latest) return;
      // The engine escapes all text.
      report.innerHTML = reply.html;
      if (reply.set.length) {
        imported = renamed(client, reply.set);
        client.set(imported);
        fold();
      }
      report.querySelector(".missing :is(input, select)")?.focus({ preventScroll: true });
    } catch (error) {
      if (turn === latest) say(error.message, "refused");
    }
    report.scrollIntoView({ block: "nearest" });
  }
  const read = (files) => {
    if (!files.length) return;
    if (files.length > MOST_FILES) return say(`Give up to ${MOST_FILES} files at once.`, "refused");
    say("Reading…");
    ask(Promise.all([...files].map(packed)).then((all) => ({ files: all })));
  };
  const readText = (pasted) => read([new File([pasted], "pasted text")]);
  const answer = () => {
    const fields = [...report.querySelectorAll(".missing [name]")];
    report.focus({ preventScroll: true });
    ask({ answers: Object.fromEntries(fields.map(({ name, value }) => [name, value])) });
  };

  new MutationObserver(() => {
    const asks = report.querySelector(".missing");
    root.dataset.asks = asks ? (report.querySelector(".doubts") ? "doubts" : "values") : "";
  }).observe(report, { childList: true });

  client.on("action", ({ load, set }) => {
    const otherModel = set !== imported && set?.some(([name]) => name === "model");
    // A reader who edits the job has turned away from files that still wait for an answer.
    const turnedAway = report.querySelector(".missing") && (load || set);
    if (turnedAway || (imported && (load || otherModel))) report.replaceChildren();
  });
  report.addEventListener("click", ({ target }) => target.closest(".missing button") && answer());
  report.addEventListener("change", ({ target }) => {
    if (target.matches(".choices select")) ask({ answers: { [target.name]: target.value } });
  });
  report.addEventListener(
    "keydown",
    ({ target, key }) => key === "Enter" && target.matches("input") && answer(),
  );
  document.getElementById("sw-choose").addEventListener("click", () => picker.click());
  document.getElementById("sw-read").addEventListener("click", () => readText(text.value));
  picker.addEventListener("change", () => {
    read([...picker.files]);
    picker.value = "";
  });
  document.addEventListener("paste", ({ target, clipboardData }) => {
    if (target.closest?.(".scrub, input")) return;
    const files = [...clipboardData.files].filter(({ type }) => !type.startsWith("image/"));
    const pasted = clipboardData.getData("text");
    if (files.length) read(files);
    else if (pasted.trim().length >= FEWEST_PASTED) readText(pasted);
  });

  const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
  document.addEventListener("dragover", (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    root.toggleAttribute("data-dropping", true);
  });
  document.addEventListener(
    "dragleave",
    (event) => event.relatedTarget || root.removeAttribute("data-dropping"),
  );
  document.addEventListener("drop", (event) => {
    root.removeAttribute("data-dropping");
    if (!carriesFiles(event)) return;
    event.preventDefault();
    read([...event.dataTransfer.files]);
  });
}
