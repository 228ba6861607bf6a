#!/usr/bin/env python3
"""Checks the product's includes against the table of layers in docs/architecture.md. Run it from the top folder.

A row of the table names a folder, and orders what is in it: `a/` < `b/`, `c/` lets b/ and c/ include a/, and
neither include the other. An include is judged by the rows of the deepest folder that holds both files.
"""
import os
import re
import sys
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

TABLE = "docs/architecture.md"
# Where the build looks for headers. The tests' folder is here so that an include of it is noticed.
INCLUDE_PATH = ["src", "src/include", "preload", "analysis", "analysis/include", ".", "tests"]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
# No compiler in CI has a fmt that is new enough to notice this.
BANNED = {"fmt/core.h": "has no fmt::format since fmt 12: include <fmt/format.h>"}


def read_table():
    """Returns the rows of each folder. A row gives each of its layers a rank."""
    section = Path(TABLE).read_text().partition("\n## Layers\n")[2].partition("\n## ")[0]
    rows = defaultdict(list)
    for folder, order in re.findall(r"^\| `([^`]+/)` \|([^|]+)\|", section, re.MULTILINE):
        folder = folder.removeprefix("./")
        rows[folder].append({folder + layer: rank for rank, peers in enumerate(order.split("<"))
                             for layer in re.findall(r"`([^`]+)`", peers)})
    return rows


def holds(layer, file):
    if layer.endswith("/"):
        return file.startswith(layer)
    return fnmatchcase(file, layer) and file.count("/") == layer.count("/")


def layer_of(file, rows):
    return max((layer for row in rows for layer in row if holds(layer, file)), key=len, default=None)


def resolve(name, includer):
    """The project's file that an include names, or None for a system's or a generated one."""
    top = includer.partition("/")[0]
    for folder in [os.path.dirname(includer), top, *INCLUDE_PATH]:
        if os.path.isfile(path := os.path.relpath(os.path.join(folder, name))):
            return path
    return None


def objection(includer, included, table):
    rows = table[max((folder for folder in table if includer.startswith(folder) and included.startswith(folder)),
                     key=len)]
    upper, lower = layer_of(includer, rows), layer_of(included, rows)
    if upper == lower or any(upper in row and lower in row and row[lower] < row[upper] for row in rows):
        return None
    return f"{upper or includer} may not include {lower or included}"


def problems_in(file, table):
    for folder, rows in table.items():
        if file.startswith(folder) and not layer_of(file, rows):
            yield f"{file}: is in no layer of {folder}"
            return
    for number, line in enumerate(Path(file).read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            if match[1] in BANNED:
                yield f"{file}:{number}: <{match[1]}> {BANNED[match[1]]}"
            elif (included := resolve(match[1], file)) and (reason := objection(file, included, table)):
                yield f"{file}:{number}: {reason}"


def main():
    table = read_table()
    if "" not in table:
        sys.exit(f"{TABLE} has no table of layers with a row for `./`")
    files = sorted({str(path) for row in table[""] for top in row for path in Path(top).rglob("*")
                    if path.suffix in (".c", ".cpp", ".h")})
    problems = [problem for file in files for problem in problems_in(file, table)]
    layers = {layer for rows in table.values() for row in rows for layer in row}
    problems += [f"{TABLE}: the layer {layer} has no code" for layer in sorted(layers)
                 if not any(holds(layer, file) for file in files)]
    for problem in problems:
        print(problem)
    print(f"layers: {len(files)} files, {len(problems)} problems. The order is in {TABLE}.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
