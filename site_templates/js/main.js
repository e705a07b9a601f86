import { startBar } from "./bar.js";
import { trackContents } from "./contents.js";
import { openPage } from "./page.js";
import { startTables } from "./tables.js";

const page = openPage();
startBar(page);
startTables(page);
trackContents();
page.start();
