import { seal, unseal } from "../../site_templates/js/engine/seal.js";
import { SnapshotStore } from "../../site_templates/js/engine/snapshot-store.js";
import { startEngine } from "../../site_templates/js/engine/start.js";

Object.assign(self, { startEngine, seal, unseal, SnapshotStore });
