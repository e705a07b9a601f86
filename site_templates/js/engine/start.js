import { connect } from "./connection.js";
import { gatherFiles, releaseDownloads } from "./payload.js";
import { resume } from "./resume.js";
import { seal } from "./seal.js";
import { SnapshotStore } from "./snapshot-store.js";
import { workerSource } from "./worker-source.js";

/**
 * @typedef {import("./payload.js").Script} Script
 * @typedef {import("./connection.js").Connection} Connection
 * @typedef {(fraction: number, phase: "download" | "start") => void} Progress
 */

/**
 * @typedef {object} Engine
 * @property {(request: object) => Promise<object>} call Calls are answered in order. A Python exception
 *   rejects its own call alone: the Error's message is the exception's line, and `traceback` has the rest.
 *   If the Error has `fatal` set, the worker is gone and every later call fails too.
 * @property {(scripts: Script[]) => Promise<void>} add Downloads the late code,
 *   which can be imported from then on. After a failure the engine goes on, and it can be called again.
 * @property {() => Promise<void>} keep Stores Python as it is now, for the next start to go on from. It never fails.
 * @property {() => void} stop Ends the worker and rejects the calls that are still open. The next start is a plain
 *   one, since the snapshot may be what went wrong.
 */

const WASM = "pyodide.asm.wasm";

function requireSupport() {
  for (const feature of ["WebAssembly", "Worker", "DecompressionStream"]) {
    if (!self[feature]) throw new Error(`The engine needs ${feature}, which is missing or turned off here.`);
  }
}

/**
 * @param {SnapshotStore | null} snapshots
 * @returns {Promise<Connection | null>} what head-start.js began, for the page's first start alone
 */
function resumeOrTakeOver(snapshots) {
  const begun = self.shardwiseHeadStart;
  self.shardwiseHeadStart = false;
  return begun || resume(snapshots);
}

/**
 * @param {Script[]} scripts
 * @param {boolean} forSnapshot
 * @param {Progress} onProgress
 * @returns {Promise<{connection: Connection, source: string}>}
 */
async function startPlainly(scripts, forSnapshot, onProgress) {
  /** @type {Promise<{connection: Connection, source: string}> | undefined} */
  let worker;
  // The worker's own script comes first, so it can unpack Python as that arrives.
  const passWasmOn = (files) => {
    if (!(WASM in files)) return;
    const [wasm] = files[WASM];
    delete files[WASM];
    worker ??= workerSource(files).then((source) => ({
      source,
      connection: connect(source, (part) => onProgress(part, "start")),
    }));
    // The message that starts it fails for the same reason.
    worker.then(({ connection }) => connection.send({ wasm })).catch(() => {});
  };
  try {
    const files = await gatherFiles(scripts, (fraction) => onProgress(fraction, "download"), passWasmOn);
    onProgress(0, "start");
    await (await worker).connection.send({ files, forSnapshot });
    releaseDownloads({ damaged: false });
    return await worker;
  } catch (error) {
    worker?.then(({ connection }) => connection.close(error)).catch(() => {});
    if (error.damaged) releaseDownloads({ damaged: true });
    throw error;
  }
}

/**
 * Loads Python and the engine into a worker. After a failure, call it again to retry.
 * @param {object} options
 * @param {Script[]} options.scripts
 * @param {Progress} [options.onProgress] each phase runs from 0 to 1; there is no download phase if the page
 *   holds the scripts, or if an earlier visit kept its engine
 * @returns {Promise<Engine>}
 */
export async function startEngine({ scripts, onProgress = () => {} }) {
  requireSupport();
  const snapshots = SnapshotStore.for(scripts);
  if (snapshots?.isNoted) onProgress(0, "start");
  const resumed = await resumeOrTakeOver(snapshots);
  const { connection, source } = resumed
    ? { connection: resumed }
    : await startPlainly(scripts, Boolean(snapshots), onProgress);
  onProgress(1, "start");
  return {
    call: async (request) => JSON.parse(await connection.send({ request: JSON.stringify(request) })),
    async add(more) {
      const added = await gatherFiles(more, () => {});
      await connection.send({ added }).catch((error) => {
        releaseDownloads({ damaged: Boolean(error.damaged) });
        throw error;
      });
      releaseDownloads({ damaged: false });
    },
    async keep() {
      if (!snapshots || resumed) return;
      await snapshots.fill(async () => {
        const engine = await connection.send({ snapshot: "take" });
        const worker = await seal({ source: new TextEncoder().encode(source) }).arrayBuffer();
        return engine && { worker, engine };
      });
      await connection.send({ snapshot: "no more" }).catch(() => {});
    },
    stop() {
      snapshots?.forget();
      connection.close(Object.assign(new Error("The engine was stopped."), { fatal: true }));
    },
  };
}
