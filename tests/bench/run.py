#!/usr/bin/env python3
"""Measures memlog against its targets and prints Markdown tables. `make bench` builds what this needs."""
import argparse
import json
import os
import platform
import re
import sys
import tempfile
from pathlib import Path
from statistics import median

from jobs import Jobs
from measure import BenchmarkError, Job, run_on_one_core, run_rounds
from targets import PARTS, Row

ALL_PARTS = [*PARTS, "pairs"]
PROGRAM_BUDGET_SECONDS = 600
ONE_CORE_BUDGET_SECONDS = 80
REPORT_BUDGET_SECONDS = 90


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    if not rows:
        return
    # The last column may be long, so it isn't padded.
    widths = [max(map(len, column)) for column in zip(header, *rows)][:-1] + [len(header[-1])]
    print(f"\n{title}\n")
    for row in [header, ["-" * width for width in widths], *rows]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |")


def print_times(title: str, jobs: list[Job]) -> None:
    names = list(dict.fromkeys(job.name for job in jobs))
    cells = {(job.group, job.name): f"{job.best:.3f}" for job in jobs}
    groups = dict.fromkeys(job.group for job in jobs)
    print_table(title, ["", *names], [[group, *(cells.get((group, name), "") for name in names)] for group in groups])


def print_targets(rows: list[Row]) -> None:
    print_table("Targets", ["what", "at most", "measured", "met", "detail"],
                [[row.what, f"{row.limit:g}{row.unit}", f"{row.measured:.{3 if row.measured < 10 else 1}f}{row.unit}",
                  "yes" if row.measured <= row.limit else "NO", row.note] for row in rows])


def measure_pairs(jobs: Jobs, rounds: int) -> None:
    variants = [jobs.microbenchmarks(allocator, traced)
                for allocator in ("glibc", "jemalloc") for traced in (False, True)]
    times: dict[str, dict[str, list[float]]] = {}
    for _ in range(rounds):
        for job in variants:
            job.run()
            for case in json.loads(job.output)["benchmarks"]:
                depth = re.findall(r"depth:(\d+)", case["name"])[0]
                label = f"depth {depth}, threads {case['threads']}"
                times.setdefault(label, {}).setdefault(job.name, []).append(case["cpu_time"])
    print_table(f"A malloc/free pair: nanoseconds of its thread's CPU time, best of {rounds}",
                ["", *(job.name for job in variants)],
                [[label, *(f"{min(by_job[job.name]):.1f}" for job in variants)] for label, by_job in times.items()])


def check_outputs(jobs: list[Job]) -> None:
    """heaptrack adds lines of its own to the program's."""
    bare = {job.group: job.output for job in jobs if job.name.startswith("bare")}
    for job in jobs:
        if bare.get(job.group, "") not in job.output:
            raise BenchmarkError(f"{job.group}, {job.name}: the output differs from the bare program's")


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
            f"Linux {platform.release()}, {' '.join(platform.libc_ver())}, load {os.getloadavg()[0]:.1f} at the start")


def measure(jobs: Jobs, parts: list[str], rounds: int | None) -> None:
    print(describe_machine(), flush=True)
    makers = [PARTS[name](jobs) for name in parts if name in PARTS]
    program_rounds = run_rounds("programs", jobs.programs, rounds, PROGRAM_BUDGET_SECONDS)
    run_rounds("on one core", jobs.on_one_core, rounds, ONE_CORE_BUDGET_SECONDS, run_on_one_core)
    check_outputs(jobs.programs + jobs.on_one_core)
    for job in jobs.inputs:
        job.run()
    report_rounds = run_rounds("reports", jobs.reports, rounds, REPORT_BUDGET_SECONDS)

    print_times(f"Programs: seconds of wall time, best of {program_rounds} interleaved rounds", jobs.programs)
    print_table(f"Reports: seconds of wall time, best of {report_rounds} interleaved rounds",
                ["log", "command", "seconds"],
                sorted([job.group, job.name, f"{job.best:.3f}"] for job in jobs.reports))
    if "pairs" in parts:
        measure_pairs(jobs, rounds or 2)
    print_targets([row for make_rows in makers for row in make_rows()])
    if program_rounds > 1:
        noise = [job.noise for job in jobs.programs]
        print(f"\nA program's second best run was slower than its best by {median(noise):.1%} in the median and "
              f"{max(noise):.1%} at most.\nTo settle a smaller difference, run its part alone with more rounds.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(ALL_PARTS)}; default: all")
    parser.add_argument("--rounds", type=int, help="default: at least 2, and as many as fit in about 15 minutes")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder, which also takes the logs")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(ALL_PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}; the parts are {', '.join(ALL_PARTS)}")
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be at least 1")
    build = options.build.resolve()
    try:
        with tempfile.TemporaryDirectory(prefix="bench-logs-", dir=build) as folder:
            measure(Jobs(build, Path(folder)), list(dict.fromkeys(options.parts)) or ALL_PARTS, options.rounds)
    except (BenchmarkError, OSError) as error:
        print(f"\nbench: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
