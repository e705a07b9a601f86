import { openPage } from "../page.js";
import { beGuest } from "./guest.js";

beGuest(openPage({ history: false }));
