import { seal, unseal } from "../../site_templates/js/engine/seal.js";
import { Shelf } from "../../site_templates/js/engine/shelf.js";
import { startEngine } from "../../site_templates/js/engine/start.js";

Object.assign(self, { startEngine, seal, unseal, Shelf });
