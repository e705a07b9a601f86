import { startBar } from "./bar.js";
import { trackContents } from "./contents.js";
import { showFirstAnswers } from "./first-answers.js";
import { openPage } from "./page.js";
import { startTables } from "./tables.js";

const page = openPage();
startBar(page);
startTables(page);
// Last of the listeners, since it overrules what the others make of an action.
showFirstAnswers(page);
trackContents();
page.start();
