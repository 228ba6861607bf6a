#!/usr/bin/env python3
"""Builds an archive from batches of files, each as one translation unit: batches.py ARCHIVE FILE... -- COMPILER...

Most of a compiler's time goes to the templates that every file uses, so this takes half as long. A batch whose
files clash is halved, and an error is reported only of a file that was compiled alone. With -fsyntax-only
there is no archive.
"""
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FILES_PER_OBJECT = 16
# In formatted code, a declaration outside any class or function starts in the first column.
DECLARED_NAME = re.compile(r"^(?!namespace|template|TEST|INSTANTIATE|static_assert|using namespace|using [\w:]+;)[A-Za-z\[][^(=\n{]*?([\w:]+)(?:\[\w*\])?"
                           r"(?:\(| =| ?\{| : | final|;)", re.MULTILINE)


def in_batches(sources: list[str], most_files: int) -> list[list[str]]:
    """Keeps apart the files that declare one name, which spares most second tries."""
    batches = []
    alone = []
    for source in sources:
        text = Path(source).read_text()
        names = set(DECLARED_NAME.findall(text))
        if re.search(r"^using namespace (?!std::)", text, re.MULTILINE):
            alone.append([source])
            continue
        for files, taken in batches:
            if len(files) < most_files and not names & taken:
                break
        else:
            files, taken = [], set()
            batches.append((files, taken))
        files.append(source)
        taken |= names
    return [files for files, _ in batches] + alone


def objects_of(files: list[str], folder: Path, compiler: list[str]) -> list[Path]:
    unit = folder / files[0].replace("/", "-")
    unit.write_text("".join(f'#include "{os.path.abspath(file)}"\n' for file in files))
    product = unit.with_suffix(".o")
    command = [*compiler, "-Wno-subobject-linkage", "-c", str(unit), "-o", str(product)]
    if subprocess.run(command, check=len(files) == 1, capture_output=len(files) > 1).returncode == 0:
        return [product]
    middle = len(files) // 2
    return objects_of(files[:middle], folder, compiler) + objects_of(files[middle:], folder, compiler)


def main(archive: Path, sources: list[str], compiler: list[str]) -> None:
    folder = archive.with_suffix(".batches")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    archive.unlink(missing_ok=True)
    ready = [source for source in sources if source.endswith(".o")]
    sources = [source for source in sources if source not in ready]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        parts = list(pool.map(lambda files: objects_of(files, folder, compiler), in_batches(sources, FILES_PER_OBJECT)))
    if "-fsyntax-only" not in compiler:
        subprocess.run(["ar", "rcs", archive, *(path for part in parts for path in part), *ready], check=True)


if __name__ == "__main__":
    divide = sys.argv.index("--")
    main(Path(sys.argv[1]), sys.argv[2:divide], sys.argv[divide + 1:])
