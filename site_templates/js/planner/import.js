/** Makes a config.json the page's model: dropped, chosen or pasted. Only the engine reads it. */

import { element } from "../tips.js";

// Enough for the engine to see that a file is too large, without reading all of a checkpoint.
const MOST_BYTES = 5_000_001;

/**
 * @param {Blob} blob
 * @returns {Promise<string>}
 */
function base64Of(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error("That could not be read; it may be a folder"));
    reader.readAsDataURL(blob.slice(0, MOST_BYTES));
  });
}

/** @param {import("../client.js").Client} client */
export function acceptModels(client) {
  const [picker, text, report] = ["sw-file", "sw-config", "sw-imported"].map((id) =>
    document.getElementById(id),
  );
  const drawer = document.querySelector('[aria-controls="sw-import"]');
  const root = document.documentElement;
  let imported = "";
  let latest = 0;

  const say = (lines, refused = false) => {
    report.replaceChildren(...lines.map((line) => element("p", refused ? "refused" : "", line)));
  };
  async function read(blob, name) {
    const turn = ++latest;
    say(["Reading the model…"]);
    const reply = await base64Of(blob)
      .then((base64) => client.call({ op: "import", name, base64 }))
      .catch((error) => ({ error: error.message }));
    if (turn !== latest) return;
    if (reply.error) {
      say([`${reply.error.replace(/^the /, "The ").replace(/\.$/, "")}. The model is unchanged.`], true);
    } else {
      imported = reply.setting;
      client.set([["model", imported]]);
      say(reply.lines);
      if (document.getElementById("sw-import").contains(document.activeElement)) drawer.focus();
      drawer.setAttribute("aria-expanded", "false");
    }
    report.scrollIntoView({ block: "nearest" });
  }
  const readText = (pasted) => read(new Blob([pasted]), "config.json");

  client.on("action", (action) => {
    const model = action.set?.find(([name]) => name === "model");
    if (imported && (action.load || (model && model[1] !== imported))) say([]);
  });
  document.getElementById("sw-choose").addEventListener("click", () => picker.click());
  document.getElementById("sw-read").addEventListener("click", () => readText(text.value));
  picker.addEventListener("change", () => {
    const [file] = picker.files;
    if (file) read(file, file.name);
    picker.value = "";
  });
  document.addEventListener("paste", ({ target, clipboardData }) => {
    const [[file], pasted] = [clipboardData.files, clipboardData.getData("text")];
    if (target.closest?.(".scrub")) return;
    if (file && !file.type.startsWith("image/")) read(file, file.name);
    else if (pasted.trimStart().startsWith("{")) readText(pasted);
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
    const files = [...event.dataTransfer.files];
    const file = files.find(({ name }) => name === "config.json") ?? files[0];
    if (file) read(file, file.name);
  });
}
