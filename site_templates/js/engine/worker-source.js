import { IS_WEBKIT } from "./connection.js";
import { inflate } from "./inflate.js";

const MODULES = ["pyodide.mjs", "pyodide.asm.mjs"];

/**
 * @param {string} source one of Pyodide's modules, which import nothing and end in their only export
 * @returns {string} a function that runs it, and returns its exports
 */
function asFunction(source) {
  const at = source.lastIndexOf("export");
  const [, byDefault, named] = /^export(?: default (\w+)|\{(.*?)\})/.exec(source.slice(at));
  const members = byDefault ? `default: ${byDefault}` : named.replace(/([\w$]+) as (\w+)/g, "$2: $1");
  return `async () => {${source.slice(0, at)};return {${members}};}`;
}

/**
 * WebKit lets a worker from a data: URL import no blob, so there the worker's script carries the modules too.
 * @param {Record<string, string[]>} files
 * @returns {Promise<string>}
 */
export async function workerSource(files) {
  const text = async (name) => new TextDecoder().decode(await inflate(files, name));
  const worker = await text("worker.js");
  if (!IS_WEBKIT) return worker;
  const carried = await Promise.all(
    MODULES.map(async (name) => `"${name}": ${asFunction(await text(name))}`),
  );
  return `self.carriedModules = {${carried.join()}};\n${worker}`;
}
