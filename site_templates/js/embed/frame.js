import { openPage } from "../page.js";
import { beGuest } from "./guest.js";
import { openAtView } from "./view.js";

const page = openPage({ history: false });
openAtView(page);
beGuest(page);
