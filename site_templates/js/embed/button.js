/** The Embed button on each figure: a snippet for its present state, and the figure as an SVG file. */

import { copyFrom } from "../clipboard.js";
import { standaloneSvg } from "./picture.js";
import { embedState, snippet } from "./snippet.js";

// A frame adds its padding and a row of presets to the figure.
const FRAME_EXTRA_PX = 80;

/**
 * @param {import("../client.js").Client} client
 * @param {HTMLElement} figure
 * @returns {Promise<boolean>} whether the figure came to show the present state
 */
async function untilCurrent(client, figure) {
  while (client.pending.length || figure.hasAttribute("data-outdated")) {
    if (document.documentElement.dataset.engine === "failed") return false;
    await new Promise(requestAnimationFrame);
  }
  return true;
}

/**
 * The state in the engine's own words.
 * @param {HTMLElement} figure
 * @returns {string[]}
 */
function settingsOf(figure) {
  const scope = figure.dataset.case ? `${figure.dataset.case}.` : "";
  const presets = [...figure.querySelectorAll(".figure-presets [data-slot]")].map(
    (words) => words.textContent,
  );
  const controls = [...figure.querySelectorAll("[data-var]")].filter((control) => control.checkVisibility());
  const text = (control) =>
    (control.querySelector("option:checked, :checked + span") ?? control).textContent.trim();
  return [
    ...presets,
    ...controls.map((control) => `${control.dataset.var.slice(scope.length)} = ${text(control)}`),
  ];
}

/**
 * @param {import("../client.js").Client} client
 * @param {import("./snippet.js").Embedding | null} embedding
 */
export function offerEmbeds(client, embedding) {
  const dialog = document.getElementById("sw-embed");
  if (!dialog) return;
  const [code, copy, save] = ["textarea", "[data-copy]", "a[download]"].map((part) =>
    dialog.querySelector(part),
  );

  async function open(figure) {
    dialog.dataset.state = "waiting";
    dialog.showModal();
    if (!(await untilCurrent(client, figure))) {
      dialog.dataset.state = "failed";
      return;
    }
    const [name, title] = [figure.dataset.figure, figure.getAttribute("aria-label")];
    const drawing = [...figure.querySelectorAll(".drawing > svg")].find((svg) => svg.checkVisibility());
    const height =
      figure.offsetHeight - (figure.querySelector("figcaption")?.offsetHeight ?? 0) + FRAME_EXTRA_PX;
    const state = embedState(embedding, figure.dataset.case ?? "", client.link);
    if (code) code.value = snippet({ name, title, height, sandbox: "allow-scripts" }, state);
    URL.revokeObjectURL(save.href);
    const picture = standaloneSvg(drawing, title, settingsOf(figure));
    save.href = URL.createObjectURL(new Blob([picture], { type: "image/svg+xml" }));
    save.download = `${name}.svg`;
    dialog.dataset.state = location.protocol === "file:" ? "local" : "ready";
    (copy ?? save).focus();
  }

  document.addEventListener("click", ({ target }) => {
    if (target.matches(".embed-button")) open(target.closest("figure"));
    else if (target === dialog) dialog.close();
  });
  code?.addEventListener("focus", () => code.select());
  copy?.addEventListener("click", () => copyFrom(copy, code.value));
}
