// On a return visit, wakes Python while the page is still being read.
// engine/start.js takes over what it began. If that has already run, this does nothing.
import { resume } from "./engine/resume.js";
import { SnapshotStore } from "./engine/snapshot-store.js";

const scripts = document.currentScript.dataset.runtime.split(" ").map((url) => ({ url }));
self.shardwiseHeadStart ??= resume(SnapshotStore.for(scripts));
