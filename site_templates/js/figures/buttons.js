/** Lays real buttons over the parts of a drawing that can be pressed. The engine says where, and what each sets. */

import { percent } from "./overlay.js";

/** @param {Element} drawing @returns {HTMLButtonElement[]} */
const buttonsOn = (drawing) => [...drawing.querySelectorAll(".press")];

/** The buttons outlive a redraw, so that the one in use keeps the focus. @param {Element} drawing */
function layButtons(drawing) {
  const carrier = drawing.querySelector("[data-buttons]");
  const listed = carrier ? JSON.parse(carrier.dataset.buttons).buttons : [];
  const buttons = buttonsOn(drawing);
  for (const spare of buttons.slice(listed.length)) spare.remove();
  listed.forEach(([box, name, value, pressed], at) => {
    const button = buttons[at] ?? drawing.appendChild(document.createElement("button"));
    const { width, height } = carrier.ownerSVGElement.viewBox.baseVal;
    Object.assign(button, { className: "press", ariaLabel: name, ariaPressed: pressed, value });
    ["left", "top", "width", "height"].forEach((side, index) => {
      button.style[side] = percent(box[index], index % 2 ? height : width);
    });
  });
}

/** @param {import("../engine/client.js").Client} client */
export function startButtons(client) {
  document.querySelectorAll(".drawing").forEach(layButtons);
  // A drawing that lags the reader's presses would undo them.
  document.addEventListener("redrawn", ({ target }) => client.pending.length || layButtons(target));
  document.addEventListener("click", ({ target }) => {
    if (!target.matches(".press")) return;
    const drawing = target.parentElement;
    const { variable, nothing } = JSON.parse(drawing.querySelector("[data-buttons]").dataset.buttons);
    let { value } = target;
    if (nothing) {
      target.ariaPressed = target.ariaPressed !== "true";
      const pressed = buttonsOn(drawing).filter((button) => button.ariaPressed === "true");
      value = pressed.map((button) => button.value).join() || nothing;
    }
    const scope = drawing.closest("[data-case]")?.dataset.case;
    client.set([[scope ? `${scope}.${variable}` : variable, value]]);
  });
}
