import shutil
import subprocess

import pytest

from shardwise.errors import InputError
from shardwise_site.output.bundle import bundle


def bundled(folder, **modules):
    for name, source in modules.items():
        (folder / f"{name}.js").write_bytes(source.encode())
    return bundle(folder / "main.js")


def printed_by(script):
    if not (node := shutil.which("node")):
        pytest.skip("needs node")
    done = subprocess.run(
        [node, "--input-type=commonjs"], input=script, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_modules_keep_their_own_scope_and_run_once_in_order(tmp_path):
    script = bundled(
        tmp_path,
        main="""import {
              double, // the function
              Box as Crate,
            } from "./a.js";
            import { later, count } from './b.js'
            const secret = 1;
            later().then((n) => console.log(double(secret), new Crate().size, n, [...count()].length));""",
        a="""import { base } from "./base.js";
            const secret = 2;
            export function double(n) { return n * secret; }
            export class Box { size = base; }""",
        b="""import { base } from "./base.js";
            async function soon() { return await base; }
            export function* count() { yield 1; }
            export { soon as later };""",
        base='console.log("base");\nexport const base = 7;',
    )
    assert printed_by(script) == "base\n2 7 7 1"


def test_words_in_comments_and_literals_are_not_statements(tmp_path):
    script = bundled(
        tmp_path,
        main="""/** @type {import("./gone.js").Thing} */
// export default nothing
const quote = /["'`]import/.source, half = 8 / 2 / 2;
const text = `${[1].map((n) => `${{ n }.n}
import x from "y";`)} export`;
const menu = { export: "</script>" };
console.log(JSON.stringify([quote, half, text, menu.export]));""",
    )
    assert "</script" not in script
    assert printed_by(script) == r"""["[\"'`]import",2,"1\nimport x from \"y\"; export","</script>"]"""


def test_a_module_saved_on_windows_gives_the_same_script(tmp_path):
    main, other = 'import { a } from "./a.js";\nconsole.log(a);\n', "export const a = 1;\n"
    clean = bundled(tmp_path, main=main, a=other)
    assert bundled(tmp_path, main="\ufeff" + main.replace("\n", "\r\n"), a="\ufeff" + other) == clean
    assert str(tmp_path) not in clean


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ('import a from "./a.js";', "takes only"),
        ('import * as a from "./a.js";', "takes only"),
        ('import "./a.js";', "takes only"),
        ('import("./a.js");', "takes only"),
        ("console.log(import.meta.url);", "takes only"),
        ("export default 1;", "takes only"),
        ("export let changing = 1;", "takes only"),
        ('export { alpha } from "./a.js";', "takes only"),
        ("await 1;", "takes only"),
        ('import { alpha } from "a";', "not a relative path"),
        ('import { alpha } from "./gone.js";', "there is no module"),
        ('import { alpah } from "./a.js";', "the nearest is “alpha”"),
        ('import { me } from "./main.js";', "circular import: main.js → main.js"),
    ],
)
def test_anything_else_is_an_error_with_file_and_line(tmp_path, statement, cause):
    with pytest.raises(InputError, match=rf"main\.js:2: .*{cause}"):
        bundled(tmp_path, main=f"// first\n{statement}", a="export const alpha = 1;")
