import { followAddress } from "./address.js";
import { Client } from "./client.js";
import { startControls } from "./controls.js";
import { offerEmbeds } from "./embed/button.js";
import { startCrosshairs } from "./figures/crosshair.js";
import { startMarkers } from "./figures/drag.js";
import { startHighlights } from "./figures/highlight.js";
import { startPlayers } from "./figures/player.js";
import { startFigures } from "./figures.js";
import { loadLateCodeWhenNear } from "./late-code.js";
import { keepOffline } from "./offline/keep.js";
import { showStatus } from "./status.js";
import { startTips } from "./tips.js";
import { patchValues } from "./values.js";

/**
 * Wires up what every live page has. Nothing is computed until `start` is called on the result.
 * @param {{history?: boolean}} [options] `history: false` keeps gestures out of the Back button
 * @returns {Client}
 */
export function openPage({ history = true } = {}) {
  const data = JSON.parse(document.getElementById("sw-data").textContent);
  const client = new Client(data);
  patchValues(client);
  startControls(client, data.stops);
  startFigures(client);
  startMarkers(client);
  startCrosshairs();
  startHighlights();
  startPlayers();
  startTips(client, data.symbols);
  showStatus(client);
  loadLateCodeWhenNear(client);
  followAddress(client, history, data.site);
  offerEmbeds(client, data.embed);
  keepOffline(client);
  document.documentElement.toggleAttribute("data-opened", true);
  return client;
}
