import { openPage } from "../page.js";
import { beGuest } from "./guest.js";
import { openAtStep } from "./step.js";

const page = openPage({ history: false });
openAtStep(page);
beGuest(page);
