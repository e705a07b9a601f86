/** A click anywhere on the map, or Enter, selects the layout that its crosshair is on. */

/** @param {import("../engine/client.js").Client} client */
export function pickFromMap(client) {
  const part = document.querySelector('div[data-part="map"]');
  const pick = (drawing) => {
    const crosshair = drawing?.querySelector(".crosshair:has(.readout)");
    const point = drawing?.querySelector(`[data-point="${crosshair?.getAttribute("aria-valuenow")}"]`);
    if (point && !part.hasAttribute("data-waiting")) client.set(JSON.parse(point.dataset.picks));
  };
  part?.addEventListener("click", ({ target }) => pick(target.closest(".drawing")));
  part?.addEventListener("keydown", (event) => {
    if (!["Enter", " "].includes(event.key) || !event.target.matches(".crosshair")) return;
    event.preventDefault();
    pick(event.target.closest(".drawing"));
  });
}
