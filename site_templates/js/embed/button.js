/** The Embed button on each figure: a snippet for its present state, and the figure as an SVG file. */

import { copyFrom } from "../clipboard.js";
import { untilAnswered } from "../state/pending.js";
import { standaloneSvg } from "./picture.js";
import { embedState, snippet } from "./snippet.js";
import { viewQuery } from "./view.js";

// A frame adds its padding and a row of presets to the figure.
const FRAME_EXTRA_PX = 80;
// Beyond scripts, an app saves and copies files, and has links to the site's pages.
const APP_FRAME = {
  height: 800,
  permissions:
    'sandbox="allow-scripts allow-downloads allow-popups allow-popups-to-escape-sandbox" allow="clipboard-write"',
};

const lateCodeHasFailed = () => !document.querySelector("#sw-late-code button").hidden;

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

/** @param {import("../engine/client.js").Client} client */
export function offerEmbeds(client) {
  const dialog = document.getElementById("sw-embed");
  if (!dialog) return;
  const [code, copy, save, suggestion] = [
    "textarea",
    "[data-copy]",
    "a[download]",
    ".embed-unnamed code",
  ].map((part) => dialog.querySelector(part));
  // Such a plot's address comes from its curves, so an edit of them would break the embed.
  const isUnnamed = (figure) => client.manifest.embed.unnamed.includes(figure?.dataset.embed);

  function offerFigure(figure) {
    const [name, title] = [figure.dataset.embed ?? figure.dataset.figure, figure.getAttribute("aria-label")];
    const drawing = [...figure.querySelectorAll(".drawing > svg")].find((svg) => svg.checkVisibility());
    const caption = figure.querySelector("figcaption")?.offsetHeight ?? 0;
    const frame = {
      name,
      title,
      query: viewQuery(drawing.parentElement),
      height: figure.offsetHeight - caption + FRAME_EXTRA_PX,
      permissions: 'sandbox="allow-scripts"',
    };
    if (code) code.value = isUnnamed(figure) ? "" : snippet(frame, embedState(figure, client));
    if (suggestion) suggestion.textContent = `:name: ${name.split("--").at(-1)}`;
    URL.revokeObjectURL(save.href);
    const picture = standaloneSvg(drawing, title, settingsOf(figure));
    save.href = URL.createObjectURL(new Blob([picture], { type: "image/svg+xml" }));
    save.download = `${name}.svg`;
  }

  /** @param {HTMLElement} button that of a figure, or of the page's app */
  async function open(button) {
    const figure = button.closest("figure");
    dialog.dataset.state = "waiting";
    dialog.showModal();
    // A figure that waits for the late code still shows the default state.
    const isPostponed = () => figure?.querySelector("[data-postponed]");
    const isBehind = () => figure?.hasAttribute("data-outdated") || (isPostponed() && !lateCodeHasFailed());
    if (!(await untilAnswered(client, isBehind)) || isPostponed()) {
      dialog.dataset.state = "failed";
      return;
    }
    if (figure) offerFigure(figure);
    else
      code.value = snippet(
        { ...APP_FRAME, name: button.dataset.app, title: document.title },
        Object.entries(client.link),
      );
    save.parentElement.hidden = !figure;
    const offered = location.protocol === "file:" ? "local" : "ready";
    dialog.dataset.state = code && isUnnamed(figure) ? "unnamed" : offered;
    (copy?.checkVisibility() ? copy : save).focus();
  }

  document.addEventListener("click", ({ target }) => {
    if (target.matches(".embed-button")) open(target);
    else if (target === dialog) dialog.close();
  });
  code?.addEventListener("focus", () => code.select());
  copy?.addEventListener("click", () => copyFrom(copy, code.value));
}
