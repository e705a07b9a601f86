// Goes on from the snapshot that an earlier visit left.
import { connect, IS_WEBKIT } from "./connection.js";
import { unseal } from "./seal.js";

/** @typedef {import("./connection.js").Connection} Connection */

/**
 * @param {import("./snapshot-store.js").SnapshotStore | null} snapshots
 * @returns {Promise<Connection | null>} none unless there is a sound snapshot
 */
export async function resume(snapshots) {
  const snapshot = await snapshots?.take();
  if (!snapshot) return null;
  let connection;
  try {
    // WebKit lets a worker from a data: URL read no Blob. Elsewhere that spares the page, which is busy.
    const { engine } = snapshot;
    const sealed = IS_WEBKIT && engine instanceof Blob ? await engine.arrayBuffer() : engine;
    const source = new TextDecoder().decode(unseal(snapshot.worker).source);
    connection = connect(source, () => {});
    await connection.send({ sealed });
    return connection;
  } catch (error) {
    connection?.close(error);
    snapshots.forget();
    return null;
  }
}
