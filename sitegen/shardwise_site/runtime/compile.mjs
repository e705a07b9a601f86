// Compiles sources.zip into compiled.zip, both in the working directory, with Pyodide's own Python.
// The argument is the environment of that Python, as JSON.
import { readFileSync, writeFileSync } from "node:fs";
import process from "node:process";
import { loadPyodide } from "./pyodide.mjs";

// Left alone, Node would print the whole minified line of Pyodide that threw.
process.on("uncaughtException", (error) => {
  process.stderr.write(String(error?.message ?? error));
  process.exit(1);
});

const env = JSON.parse(process.argv[2]);
const pyodide = await loadPyodide({ indexURL: process.cwd(), env });
pyodide.FS.writeFile("sources.zip", readFileSync("sources.zip"));
pyodide.runPython(`
import marshal, os, zipfile
from importlib.util import MAGIC_NUMBER, source_hash

level = int(os.environ["LEVEL"])
with zipfile.ZipFile("sources.zip") as sources, zipfile.ZipFile("compiled.zip", "w") as compiled:
    for name in sources.namelist():
        source = sources.read(name)
        code = compile(source, name, "exec", dont_inherit=True, optimize=level)
        compiled.writestr(name + "c", MAGIC_NUMBER + bytes(4) + source_hash(source) + marshal.dumps(code))
`);
writeFileSync("compiled.zip", pyodide.FS.readFile("compiled.zip"));
