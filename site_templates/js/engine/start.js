import { connect } from "./connection.js";
import { gatherFiles, releaseDownloads } from "./payload.js";
import { workerSource } from "./worker-source.js";

/**
 * @typedef {object} Engine
 * @property {(request: object) => Promise<object>} call Calls are answered in order. A Python exception
 *   rejects its own call alone: the Error's message is the exception's line, and `traceback` has the rest.
 *   If the Error has `fatal` set, the worker is gone and every later call fails too.
 * @property {(scripts: import("./payload.js").Script[]) => Promise<void>} add Downloads the planner's modules,
 *   which can be imported from then on. After a failure the engine goes on, and it can be called again.
 * @property {() => void} stop Ends the worker and rejects the calls that are still open.
 */

function requireSupport() {
  for (const feature of ["WebAssembly", "Worker", "DecompressionStream"]) {
    if (!self[feature]) throw new Error(`The engine needs ${feature}, which is missing or turned off here.`);
  }
}

/**
 * Loads Python and the engine into a worker. After a failure, call it again to retry.
 * @param {object} options
 * @param {import("./payload.js").Script[]} options.scripts
 * @param {(fraction: number, phase: "download" | "start") => void} [options.onProgress] each phase
 *   runs from 0 to 1; there is no download phase if the page holds the scripts
 * @returns {Promise<Engine>}
 */
export async function startEngine({ scripts, onProgress = () => {} }) {
  requireSupport();
  const files = await gatherFiles(scripts, (fraction) => onProgress(fraction, "download"));
  onProgress(0, "start");
  let connection;
  try {
    const source = await workerSource(files);
    connection = connect(source, (fraction) => onProgress(fraction, "start"));
    await connection.send({ files });
  } catch (error) {
    connection?.close(error);
    if (error.damaged) releaseDownloads({ damaged: true });
    throw error;
  }
  releaseDownloads({ damaged: false });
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
    stop: () => connection.close(Object.assign(new Error("The engine was stopped."), { fatal: true })),
  };
}
