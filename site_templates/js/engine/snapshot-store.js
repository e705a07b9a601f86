// Keeps a started engine in the browser's storage for the next visit. No failure here ever reaches the reader.
import { watchdog } from "./watchdog.js";

/**
 * @typedef {{worker: ArrayBuffer, engine: Blob | ArrayBuffer}} Snapshot Both are sealed.
 * @typedef {{place: string, version: string, at: number, snapshot: Snapshot}} Entry
 */

const DATABASE = "shardwise";
const STORE = "snapshots";
/** For the whole origin, which several sites may share. */
const MOST_KEPT = 4;
const PATIENCE_SECONDS = 4;

/** @param {IDBRequest} request */
const resultOf = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/**
 * @param {IDBTransactionMode} mode
 * @param {(store: IDBObjectStore) => Promise<any>} work
 */
async function inStore(mode, work) {
  const opening = indexedDB.open(DATABASE, 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore(STORE, { keyPath: "place" });
  const database = await resultOf(opening);
  try {
    const transaction = database.transaction(STORE, mode);
    if (mode === "readonly") return await work(transaction.objectStore(STORE));
    const done = new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
    return (await Promise.all([work(transaction.objectStore(STORE)), done]))[0];
  } finally {
    database.close();
  }
}

/** @param {Snapshot} snapshot whose engine is a Blob */
const asBuffers = async ({ worker, engine }) => ({ worker, engine: await engine.arrayBuffer() });

/** Opening the database would delay a first visit, so a note in localStorage says whether it is worth it. */
const noteOn = (place) => `${DATABASE} snapshot ${place}`;

export class SnapshotStore {
  #place;
  #version;

  /** @param {import("./payload.js").Script[]} scripts all that the engine starts with */
  constructor(scripts) {
    const names = scripts.map(({ url }) => url.split("/").pop());
    const site = new URL(".", new URL(scripts[0].url, location.href)).href;
    // An app's page starts with the late code too, so it has a place of its own.
    this.#place = `${site} ${[...new Set(names.map((name) => name.split("-")[0]))].join()}`;
    // The names hold hashes. Python's memory also records what the browser could do.
    this.#version = [...names, navigator.userAgent].join(" ");
  }

  /**
   * @param {import("./payload.js").Script[]} scripts
   * @returns {SnapshotStore | null} none for a page from disk, in a sandbox, or where storage is forbidden
   */
  static for(scripts) {
    try {
      return location.protocol.startsWith("http") && localStorage && indexedDB
        ? new SnapshotStore(scripts)
        : null;
    } catch {
      return null;
    }
  }

  /** Whether there should be a snapshot to take. @returns {boolean} */
  get isNoted() {
    return localStorage.getItem(noteOn(this.#place)) === this.#version;
  }

  /** @returns {Promise<Snapshot | null>} */
  async take() {
    let patience;
    try {
      if (!this.isNoted) return null;
      /** @type {Entry | undefined} */
      const entry = await Promise.race([
        inStore("readonly", (store) => resultOf(store.get(this.#place))),
        new Promise((resolve) => {
          patience = watchdog(PATIENCE_SECONDS, resolve);
        }),
      ]);
      if (entry?.version === this.#version) return entry.snapshot;
    } catch {
      // A database that cannot be read is as good as an empty one.
    } finally {
      patience?.cancel();
    }
    this.forget();
    return null;
  }

  /**
   * Stores a snapshot, unless another tab or frame has done so. They take turns, where the browser has locks.
   * @param {() => Promise<Snapshot | null>} make
   */
  async fill(make) {
    const inTurn = async () => {
      const snapshot = !this.isNoted && (await make());
      // A private window in WebKit stores no Blob.
      if (snapshot) await this.#put(snapshot).catch(async () => this.#put(await asBuffers(snapshot)));
    };
    try {
      await (navigator.locks?.request(noteOn(this.#place), inTurn) ?? inTurn());
    } catch {
      // There is no room, or this is a private window. The next visit starts as this one did.
    }
  }

  /**
   * Takes the place of this site's last snapshot, and drops the oldest of the others.
   * @param {Snapshot} snapshot
   */
  async #put(snapshot) {
    await inStore("readwrite", async (store) => {
      const others = (await resultOf(store.getAll())).filter(({ place }) => place !== this.#place);
      for (const { place } of others.sort((a, b) => b.at - a.at).slice(MOST_KEPT - 1)) {
        store.delete(place);
        localStorage.removeItem(noteOn(place));
      }
      store.put({ place: this.#place, version: this.#version, at: Date.now(), snapshot });
    });
    localStorage.setItem(noteOn(this.#place), this.#version);
  }

  /** The next start is a plain one, and its snapshot replaces this. */
  forget() {
    try {
      localStorage.removeItem(noteOn(this.#place));
    } catch {
      // Then the note cannot be read either.
    }
  }
}
