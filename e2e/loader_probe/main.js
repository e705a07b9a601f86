import { startEngine } from "../../site_templates/js/engine/start.js";

self.startEngine = startEngine;
