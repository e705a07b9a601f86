import { connect } from "./connection.js";
import { gatherFiles, releaseDownloads } from "./payload.js";
import { seal, unseal } from "./seal.js";
import { Shelf } from "./shelf.js";
import { workerSource } from "./worker-source.js";

/**
 * @typedef {import("./payload.js").Script} Script
 * @typedef {ReturnType<typeof connect>} Connection
 * @typedef {(fraction: number, phase: "download" | "start") => void} Progress
 */

/**
 * @typedef {object} Engine
 * @property {(request: object) => Promise<object>} call Calls are answered in order. A Python exception
 *   rejects its own call alone: the Error's message is the exception's line, and `traceback` has the rest.
 *   If the Error has `fatal` set, the worker is gone and every later call fails too.
 * @property {(scripts: Script[]) => Promise<void>} add Downloads the planner's modules,
 *   which can be imported from then on. After a failure the engine goes on, and it can be called again.
 * @property {() => Promise<void>} keep Stores Python as it is now, for the next start to go on from. It never fails.
 * @property {() => void} stop Ends the worker and rejects the calls that are still open. The next start is a plain
 *   one, since the snapshot may be what went wrong.
 */

function requireSupport() {
  for (const feature of ["WebAssembly", "Worker", "DecompressionStream"]) {
    if (!self[feature]) throw new Error(`The engine needs ${feature}, which is missing or turned off here.`);
  }
}

/**
 * @param {string} source the worker's
 * @param {object} message that starts it
 * @param {Progress} onProgress
 */
async function startWorker(source, message, onProgress) {
  const connection = connect(source, (fraction) => onProgress(fraction, "start"));
  await connection.send(message).catch((error) => {
    connection.close(error);
    throw error;
  });
  return connection;
}

/**
 * @param {Shelf | null} shelf
 * @param {Progress} onProgress
 * @returns {Promise<Connection | null>} none unless an earlier visit left a sound snapshot
 */
async function resume(shelf, onProgress) {
  const snapshot = await shelf?.take();
  if (!snapshot) return null;
  onProgress(0, "start");
  try {
    // WebKit lets a worker from a data: URL read no Blob.
    const [worker, sealed] = await Promise.all(
      [snapshot.worker, snapshot.engine].map((part) => (part instanceof Blob ? part.arrayBuffer() : part)),
    );
    return await startWorker(new TextDecoder().decode(unseal(worker).source), { sealed }, onProgress);
  } catch {
    shelf.forget();
    return null;
  }
}

/**
 * @param {Script[]} scripts
 * @param {boolean} forSnapshot
 * @param {Progress} onProgress
 * @returns {Promise<{connection: Connection, source: string}>}
 */
async function startPlainly(scripts, forSnapshot, onProgress) {
  const files = await gatherFiles(scripts, (fraction) => onProgress(fraction, "download"));
  onProgress(0, "start");
  try {
    const source = await workerSource(files);
    const connection = await startWorker(source, { files, forSnapshot }, onProgress);
    releaseDownloads({ damaged: false });
    return { connection, source };
  } catch (error) {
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
  const shelf = Shelf.for(scripts);
  const resumed = await resume(shelf, onProgress);
  const { connection, source } = resumed
    ? { connection: resumed }
    : await startPlainly(scripts, Boolean(shelf), onProgress);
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
      if (!shelf || resumed) return;
      await shelf.fill(async () => {
        const engine = await connection.send({ snapshot: "take" });
        return engine && { worker: seal({ source: new TextEncoder().encode(source) }), engine };
      });
      await connection.send({ snapshot: "no more" }).catch(() => {});
    },
    stop() {
      shelf?.forget();
      connection.close(Object.assign(new Error("The engine was stopped."), { fatal: true }));
    },
  };
}
