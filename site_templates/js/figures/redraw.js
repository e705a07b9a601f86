/** Redraws the figures on the screen with each change, and the others once the reader pauses. */

import { trackOnScreen } from "../text/on-screen.js";
import { elementsBy } from "../text/values.js";
import { morph } from "./morph.js";

const PAUSE_MS = 350;

/**
 * After a drawing changes, a bubbling "redrawn" event fires on its `.drawing` element.
 * @param {import("../engine/client.js").Client} client
 */
export function startFigures(client) {
  const figures = elementsBy("figureSlot", "[data-figure-slot]");
  const narrow = matchMedia("(width < 640px)");
  /** @type {number[]} */
  let stale = [];
  let catchingUp = false;
  let timer = 0;
  let layout = "";

  const slotOf = (figure) => Number(figure.dataset.figureSlot);
  /** @param {Record<string, string>} drawings by slot @param {string} drawnFor the layout */
  const redraw = (drawings, drawnFor) => {
    for (const [slot, svg] of Object.entries(drawings)) {
      for (const figure of figures.get(slot)) {
        const drawing = figure.querySelector(`.drawing[data-layout="${drawnFor}"]`);
        const template = document.createElement("template");
        template.innerHTML = svg;
        morph(drawing.querySelector("svg"), template.content.firstChild);
        drawing.dispatchEvent(new Event("redrawn", { bubbles: true }));
      }
    }
  };
  const chooseLayout = () => {
    // Printing changes the width too, but leaves no time to redraw.
    if (layout && matchMedia("print").matches) return;
    layout = narrow.matches ? "narrow" : "wide";
    document.documentElement.dataset.drawn = layout;
    client.refresh();
  };
  narrow.addEventListener("change", chooseLayout);
  chooseLayout();

  const near = trackOnScreen([...figures.values()].flat(), () => {
    if ([...near].some((figure) => stale.includes(slotOf(figure)))) client.refresh();
  });

  client.on("action", () => {
    catchingUp = false;
    clearTimeout(timer);
  });
  client.on("request", (request) => {
    request.layout = layout;
    // One at a time, so that new input never waits for more than one distant figure.
    request.figures = [...new Set([...[...near].map(slotOf), ...stale.slice(0, catchingUp ? 1 : 0)])];
  });
  client.on("early", (answer) => {
    for (const each of ["wide", "narrow"]) redraw(answer[each], each);
  });
  client.on("reply", (reply, request) => {
    redraw(reply.figures, request.layout);
    stale = reply.staleFigures;
    const moved = Object.keys(reply.link).length > 0 || request.actions.length > 0;
    for (const [slot, elements] of figures) {
      const outdated = stale.includes(Number(slot));
      for (const figure of elements)
        if (moved || !outdated) figure.toggleAttribute("data-outdated", outdated);
    }
    clearTimeout(timer);
    if (!stale.length) return;
    const catchUp = () => {
      catchingUp = true;
      client.refresh();
    };
    timer = setTimeout(catchUp, catchingUp ? 0 : PAUSE_MS);
  });
}
