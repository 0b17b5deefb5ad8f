"""Wraps the installed xterm.js, which is CommonJS, as one ES module for the console.

    wrap_xterm.py XTERM_FOLDER OUTPUT_FOLDER

Debian 12 has version 3.8, as loose modules; its libjs-xterm lacks them, and does not load.
Debian 13 has 5.3, with the add-ons as packages of their own.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path

RELATIVE_REQUIRE = re.compile(r"""\brequire\(["'](\.[^"']+)["']\)""")
SOURCE_MAP = re.compile(r"^//# sourceMappingURL=.*", re.MULTILINE)
LOADER = """
const loaded = [];
function load(index) {
  if (!loaded[index]) {
    loaded[index] = { exports: {} };
    modules[index](loaded[index], loaded[index].exports, load);
  }
  return loaded[index].exports;
}
"""


def wrap(entries: dict[str, Path]) -> str:
    """A module that exports each entry under its name."""
    paths = list(entries.values())

    def number_of(path: Path) -> int:
        path = Path(os.path.normpath(path))
        if path not in paths:
            paths.append(path)
        return paths.index(path)

    def function_of(path: Path) -> str:
        code = RELATIVE_REQUIRE.sub(
            lambda found: f"require({number_of(path.parent / f'{found[1]}.js')})",
            SOURCE_MAP.sub("", path.read_text(encoding="utf-8")),
        )
        return f"function (module, exports, require) {{\n{code}\n}},\n"

    functions = [function_of(path) for path in paths]  # `paths` grows meanwhile
    exports = [f"export const {name} = load({index});\n" for index, name in enumerate(entries)]
    return "".join(["const modules = [\n", *functions, "];\n", LOADER, *exports])


def main() -> None:
    folder, output = map(Path, sys.argv[1:])
    version = json.loads((folder / "package.json").read_bytes())["version"]
    entries = {"xterm": folder / "lib/xterm.js"}
    if version.startswith("3."):
        styles = folder / "lib/xterm.css"
        entries["fit"] = folder / "lib/addons/fit/fit.js"
    else:
        styles = folder / "css/xterm.css"
        for addon in ("fit", "canvas"):
            entries[addon] = folder.parent / f"xterm-addon-{addon}/lib/xterm-addon-{addon}.js"

    output.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(styles, output / "xterm.css")
    notice = (
        f"/* xterm.js {version}, by the xterm.js authors. Its MIT licence is in xterm.css. */\n"
    )
    (output / "xterm.js").write_text(notice + wrap(entries), encoding="utf-8")


if __name__ == "__main__":
    main()
