#!/usr/bin/env python3
"""Runs clang-tidy on C and C++ files: tidy.py FILE... < compile commands, as `make -n` prints them.

Nearly all of clang-tidy's time goes to system headers, so files with equal flags are checked in batches, as
one translation unit. Files can clash there, so a batch is trusted only when it is clean: a failure is reported
only of a file that was checked alone.
"""
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path

from batches import in_batches

MAX_BATCH_FILES = 30
# Only these bear on what the code means. GCC's other flags may be unknown to Clang.
MEANINGFUL_FLAG = re.compile(r"-(I|D|U|std=|Wall|Wextra|fno-exceptions|fno-rtti|fsized-deallocation|ffreestanding|include)")


def flags_by_source(commands):
    result = {}
    for line in commands.replace("\\\n", " ").splitlines():
        if match := re.search(r" -c (\S+\.cpp) ", line):
            words = shlex.split(line.replace(" -include ", " -include"))
            result[match[1]] = tuple(word for word in words if MEANINGFUL_FLAG.match(word))
    return result


def program_flags(source):
    """For the programs that tests build and trace, each of which stands alone.

    They do on purpose what compilers warn of, so only clang-tidy's own checks apply.
    """
    directive = re.search(r"^// build:(.*)", Path(source).read_text(), re.MULTILINE)
    words = directive[1].split() if directive else []
    own = [word for word in words if MEANINGFUL_FLAG.match(word)]
    if arm := [word for word in words if word.startswith("-march=armv")]:
        own += ["--target=aarch64-linux-gnu", *arm]
    if package := re.search(r"^// pkg-config: (.*)", Path(source).read_text(), re.MULTILINE):
        folders = subprocess.check_output(["pkg-config", "--cflags-only-I", package[1]], text=True)
        own += ["-fPIC", *folders.replace("-I", "-isystem").split()]
    language = [] if source.endswith(".c") else ["-std=c++20", "-fsized-deallocation"]
    return ("-Isrc", "-Isrc/include", "-Ianalysis", "-Ianalysis/include", "-Itests", "-w", *language, *own)


def tidy(flags, files):
    """Returns the findings, which are empty if there are none."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as batch:
        batch.writelines(f'#include "{os.path.abspath(file)}"\n' for file in files)
        batch.flush()
        unit = batch.name if len(files) > 1 else files[0]
        result = subprocess.run(["clang-tidy", "--quiet", "--config-file=.clang-tidy", unit, "--", *flags,
                                 "-ferror-limit=0"], capture_output=True, text=True, errors="replace")
    return result.stdout + result.stderr + f"clang-tidy failed on {files[0]}" if result.returncode else ""


def smaller_batches(files, findings):
    """Each file with a finding goes alone, and the rest together. If no file is to blame, they are halved."""
    def named_in(kind):
        return [file for file in files if re.search(rf"/{re.escape(file)}:\d+:\d+: {kind}", findings)]

    # An error in a header has notes that lead back to a file.
    blamed = named_in("error") or named_in("note")[:2]
    rest = [file for file in files if file not in blamed]
    if not blamed:
        return [files[::2], files[1::2]]
    return [[file] for file in blamed] + ([rest] if rest else [])


def main(sources):
    known = flags_by_source(sys.stdin.read())
    groups = defaultdict(list)
    for source in sources:
        if source in known:
            groups[known[source]].append(source)
    jobs = [(flags, files) for flags, group in groups.items() for files in in_batches(group, MAX_BATCH_FILES)]
    jobs.sort(key=lambda job: -len(job[1]))
    jobs += [(program_flags(source), [source]) for source in sources if source not in known]

    failures = runs = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        running = {pool.submit(tidy, *job): job for job in jobs}
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                flags, files = running.pop(future)
                findings = future.result()
                runs += 1
                if findings and len(files) == 1:
                    failures += 1
                    print(findings, flush=True)
                elif findings:
                    cause = re.search(r".*error.*", findings)
                    print(f"checking {len(files)} files again, apart: {cause[0] if cause else ''}", flush=True)
                    running |= {pool.submit(tidy, flags, part): (flags, part)
                                for part in smaller_batches(files, findings)}
    print(f"clang-tidy: {len(sources)} files in {runs} runs, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
