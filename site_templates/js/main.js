import { startBar } from "./controls/bar.js";
import { startTables } from "./controls/tables.js";
import { openPage } from "./page.js";
import { showFirstAnswers } from "./state/first-answers.js";
import { trackContents } from "./text/contents.js";
import { forwardMovedSections } from "./text/forward.js";

const page = openPage();
forwardMovedSections();
startBar(page);
startTables(page);
// Last of the listeners, since it overrules what the others make of an action.
showFirstAnswers(page);
trackContents();
page.start();
