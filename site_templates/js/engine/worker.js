// Runs in the worker: starts Pyodide from bytes in memory, then passes each request to the engine.
import { inflate, inflateStream } from "./inflate.js";
import { watchOwnCode } from "./own-code.js";
import { seal, unseal } from "./seal.js";
import { memoryFrom, pagesOf } from "./sparse.js";

// Pyodide wants an address for its files. Nothing is ever sent there: `fetch` is replaced below.
const IN_MEMORY = "memory://pyodide/";
const WASM = "pyodide.asm.wasm";
const ENGINE_FOLDER = "/engine";

// Only strings cross between the languages, so no call leaves a proxy behind.
const LOAD_ENGINE = `
import sys
sys.dont_write_bytecode = True
sys.path.insert(0, "${ENGINE_FOLDER}")
from shardwise.explorable.worker import handle
handle
`;

/** @type {(request: string) => string} */
let handle;
/** @type {any} */
let pyodide;
/** The files, while a snapshot can still be taken. @type {Record<string, Uint8Array> | null} */
let startedFrom = null;

/** @type {{pieces: ReadableStreamDefaultController, whole: Promise<Uint8Array>} | null} */
let arrivingWasm = null;

/** @typedef {(name: string) => Promise<Uint8Array | undefined>} Read */

/**
 * @param {Read} read
 * @param {string} name
 */
async function importModule(read, name) {
  if (self.carriedModules) return self.carriedModules[name]();
  const url = URL.createObjectURL(new Blob([await read(name)], { type: "text/javascript" }));
  try {
    return await import(url);
  } finally {
    URL.revokeObjectURL(url);
  }
}

/**
 * Writes out a zip whose entries are stored, not deflated, so that the engine can open its data as files.
 * @param {any} FS Emscripten's file system
 * @param {Uint8Array} zip
 */
function unpackEngine(FS, zip) {
  const view = new DataView(zip.buffer, zip.byteOffset, zip.length);
  for (let header = 0; view.getUint32(header, true) === 0x04034b50; ) {
    const nameEnd = header + 30 + view.getUint16(header + 26, true);
    const start = nameEnd + view.getUint16(header + 28, true);
    const end = start + view.getUint32(header + 18, true);
    const path = `${ENGINE_FOLDER}/${new TextDecoder().decode(zip.subarray(header + 30, nameEnd))}`;
    FS.mkdirTree(path.slice(0, path.lastIndexOf("/")));
    FS.writeFile(path, zip.subarray(start, end));
    header = end;
  }
}

/**
 * @param {Read} read gives the files; "memory" is a snapshot
 * @param {boolean} forSnapshot whether one will be asked for
 */
async function start(read, forSnapshot) {
  const [module, stdlib, engine, late, own, packages, lock, { loadPyodide }, glue, memory] =
    await Promise.all([
      read(WASM).then(WebAssembly.compile),
      read("python_stdlib.zip"),
      read("engine.zip"),
      read("late.zip"),
      read("own.zip"),
      read("packages.zip"),
      read("pyodide-lock.json"),
      importModule(read, "pyodide.mjs"),
      importModule(read, "pyodide.asm.mjs"),
      read("memory"),
    ]);
  self.postMessage({ progress: 0.25 });

  self.fetch = async (url) => new Response(String(url).endsWith(".zip") ? stdlib : null);
  pyodide = await new Promise((resolve, reject) => {
    // Pyodide logs a failure to instantiate and then waits for ever, so the failure is caught here.
    WebAssembly.instantiateStreaming = (_response, imports) =>
      WebAssembly.instantiate(module, imports).then((instance) => ({ instance, module }), reject);
    loadPyodide({
      indexURL: IN_MEMORY,
      packageBaseUrl: IN_MEMORY,
      createPyodideModule: glue.default,
      lockFileContents: new TextDecoder().decode(lock),
      _makeSnapshot: forSnapshot,
      _loadSnapshot: memory,
    }).then(resolve, reject);
  });
  self.postMessage({ progress: 0.75 });

  // A snapshot holds no files.
  for (const zip of [engine, late, own, packages]) if (zip) unpackEngine(pyodide.FS, zip);
  handle = pyodide.runPython(LOAD_ENGINE);
  if (own) watchOwnCode(pyodide, ENGINE_FOLDER);
}

/** @param {string} piece of Python itself, which is large enough to be worth unpacking during the download */
function addWasm(piece) {
  if (!arrivingWasm) {
    let pieces;
    const start = (controller) => {
      pieces = controller;
    };
    const whole = inflateStream(WASM, new ReadableStream({ start }));
    arrivingWasm = { pieces, whole };
  }
  arrivingWasm.pieces.enqueue(piece);
}

/**
 * @param {Record<string, string[]>} files all but the one that `addWasm` was given
 * @param {boolean} forSnapshot
 */
async function startPlainly(files, forSnapshot) {
  arrivingWasm.pieces.close();
  const inflated = { [WASM]: await arrivingWasm.whole };
  arrivingWasm = null;
  const read = async (name) => {
    if (name in files) inflated[name] = await inflate(files, name);
    return inflated[name];
  };
  await start(read, forSnapshot);
  // A snapshot would lose what an author's module holds outside Python: its folder, files and libraries.
  if (forSnapshot && !inflated["own.zip"]) startedFrom = inflated;
}

/** @param {Blob | ArrayBuffer} sealed */
async function resume(sealed) {
  const files = unseal(sealed instanceof Blob ? await sealed.arrayBuffer() : sealed);
  await start(async (name) => (name === "memory" ? memoryFrom(files) : files[name]), false);
}

/** @returns {Blob | null} all that `resume` needs */
function takeSnapshot() {
  try {
    return startedFrom && seal({ ...startedFrom, ...pagesOf(pyodide.makeMemorySnapshot()) });
  } catch {
    return null; // Short of memory for the copy, which is no reason to stop the engine.
  }
}

/** @param {Record<string, string[]>} files */
async function addLateCode(files) {
  const zip = await inflate(files, "late.zip");
  // Python would now remember modules that the next start does not bring.
  startedFrom = null;
  unpackEngine(pyodide.FS, zip);
  // Python remembers what each folder held when it last looked.
  pyodide.runPython("import sys; sys.path_importer_cache.clear()");
}

/** @param {any} error */
function describe(error) {
  const text = String(error?.message ?? error).trim();
  const fromPython = error?.constructor?.name === "PythonError";
  const lines = text.split("\n");
  const cause = fromPython ? (lines.findLast((line) => line.includes(error.type)) ?? lines.at(-1)) : lines[0];
  if (error?.damaged) return { message: text, damaged: true, fatal: !handle };
  if (!handle) return { message: `The engine could not start: ${cause}`, traceback: text, fatal: true };
  if (!fromPython) return { message: `The engine stopped: ${cause}`, fatal: true };
  return { message: cause, traceback: text };
}

self.onunhandledrejection = ({ reason }) =>
  self.postMessage({ failure: { ...describe(reason), fatal: true } });

/** @param {object} message from start.js */
function answer({ wasm, files, forSnapshot, sealed, added, snapshot, request }) {
  if (wasm) return addWasm(wasm);
  if (files) return startPlainly(files, forSnapshot);
  if (sealed) return resume(sealed);
  if (added) return addLateCode(added);
  if (snapshot === "no more") startedFrom = null;
  return snapshot ? takeSnapshot() : handle(request);
}

self.onmessage = async ({ data }) => {
  try {
    self.postMessage({ id: data.id, result: await answer(data) });
  } catch (error) {
    self.postMessage({ id: data.id, failure: describe(error) });
  }
};
