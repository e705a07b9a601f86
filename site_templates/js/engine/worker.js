// Runs in the worker: starts Pyodide from bytes in memory, then passes each request to the engine.
import { inflate } from "./inflate.js";

// Pyodide wants an address for its files. Nothing is ever sent there: `fetch` is replaced below.
const IN_MEMORY = "memory://pyodide/";
const ENGINE_FOLDER = "/engine";

// Only strings cross between the languages, so no call leaves a proxy behind.
const LOAD_ENGINE = `
import sys
sys.dont_write_bytecode = True
sys.path.insert(0, "${ENGINE_FOLDER}")
from shardwise.live.worker import handle
handle
`;

/** @type {(request: string) => string} */
let handle;
/** @type {any} */
let pyodide;

/**
 * @param {Record<string, string[]>} files
 * @param {string} name
 */
async function importModule(files, name) {
  if (self.carriedModules) return self.carriedModules[name]();
  const url = URL.createObjectURL(new Blob([await inflate(files, name)], { type: "text/javascript" }));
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
  const view = new DataView(zip.buffer);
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

/** @param {Record<string, string[]>} files */
async function start(files) {
  const [module, stdlib, engine, lock, { loadPyodide }, glue] = await Promise.all([
    inflate(files, "pyodide.asm.wasm").then(WebAssembly.compile),
    inflate(files, "python_stdlib.zip"),
    inflate(files, "engine.zip"),
    inflate(files, "pyodide-lock.json"),
    importModule(files, "pyodide.mjs"),
    importModule(files, "pyodide.asm.mjs"),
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
    }).then(resolve, reject);
  });
  self.postMessage({ progress: 0.75 });

  unpackEngine(pyodide.FS, engine);
  if ("planner.zip" in files) await addPlanner(files);
  handle = pyodide.runPython(LOAD_ENGINE);
}

/** @param {Record<string, string[]>} files */
async function addPlanner(files) {
  unpackEngine(pyodide.FS, await inflate(files, "planner.zip"));
  // Python remembers what each folder held when it last looked.
  if (handle) pyodide.runPython("import sys; sys.path_importer_cache.clear()");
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

self.onmessage = async ({ data: { id, files, added, request } }) => {
  try {
    if (files) await start(files);
    if (added) await addPlanner(added);
    self.postMessage({ id, result: request && handle(request) });
  } catch (error) {
    self.postMessage({ id, failure: describe(error) });
  }
};
