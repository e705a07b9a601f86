import { startBar } from "./controls/bar.js";
import { beGuest } from "./embed/guest.js";
import { openPage } from "./page.js";
import { offerExport } from "./planner/export.js";
import { acceptFiles } from "./planner/import.js";
import { searchMenus } from "./planner/menus.js";
import { keepModels } from "./planner/models.js";
import { keepPartsCurrent } from "./planner/parts.js";
import { pickPoints } from "./planner/points.js";
import { offerWays } from "./planner/ways.js";
import { trackContents } from "./text/contents.js";

const framed = document.documentElement.classList.contains("framed");
const page = openPage({ history: !framed });
startBar(page);
offerWays(page);
keepPartsCurrent(page, framed ? "../" : "");
acceptFiles(page);
keepModels(page);
searchMenus();
pickPoints(page);
offerExport(page);
if (framed) {
  beGuest(page);
} else {
  trackContents();
  page.start();
}
