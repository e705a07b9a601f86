import { startControls } from "./controls/controls.js";
import { offerEmbeds } from "./embed/button.js";
import { Client } from "./engine/client.js";
import { loadLateCodeWhenNear } from "./engine/late-code.js";
import { showStatus } from "./engine/status.js";
import { startButtons } from "./figures/buttons.js";
import { startCrosshairs } from "./figures/crosshair.js";
import { startMarkers } from "./figures/drag.js";
import { startHighlights } from "./figures/highlight.js";
import { startPlayers } from "./figures/player.js";
import { startFigures } from "./figures/redraw.js";
import { keepOffline } from "./offline/keep.js";
import { followAddress } from "./state/address.js";
import { greyStaleControls } from "./state/stale-controls.js";
import { startTips } from "./text/tips.js";
import { patchValues } from "./text/values.js";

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
  greyStaleControls(client);
  startFigures(client);
  startMarkers(client);
  startButtons(client);
  startCrosshairs();
  startHighlights();
  startPlayers();
  startTips(client, data.symbols);
  showStatus(client);
  loadLateCodeWhenNear(client);
  followAddress(client, history, data.site);
  offerEmbeds(client);
  client.on("ready", keepOffline);
  document.documentElement.toggleAttribute("data-opened", true);
  return client;
}
