"""One long run with --keep, watched from outside, and the same run into a log without bounds."""
import json
import os
import struct
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from jobs import Jobs
from measure import BenchmarkError, Job

KEEP_BYTES = 64 * 2**20
EVENTS = int(os.environ.get("KEEP_EVENTS", 10**9))
# A request, a quarter of a session and a sixteenth of a realloc, each an allocation and a free.
ROUNDS = int(EVENTS / 2.625) + 1
FIGURES = ("allocations", "frees", "allocated_bytes", "peak_bytes", "bytes_at_peak", "live_bytes", "live_blocks")


@dataclass
class Run:
    log: Path
    seconds: float = 0
    most_disk_bytes: int = 0
    # The most that the launcher and its own processes have had resident, by the end of each quarter of the run.
    launcher_bytes: list[int] = field(default_factory=lambda: [0] * 4)


def launcher_peak_bytes(pid: int) -> int:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    statuses = [Path(f"/proc/{each}/status").read_text() for each in [pid, *children]]
    return sum(int(status.split("VmHWM:")[1].split()[0]) * 1024
               for status in statuses if "VmHWM:" in status and not status.startswith("Name:\tservice"))


def record(jobs: Jobs, name: str, flags: list[str]) -> Run:
    run = Run(jobs.folder / f"{name}.log")
    count = jobs.folder / "count"
    count.unlink(missing_ok=True)
    job = Job("keep", name, [str(jobs.build / "memlog"), "--no-report", "--file", str(run.log), *flags,
                             str(jobs.build / "bench/service"), "1", str(ROUNDS)], jobs.folder)
    start = time.perf_counter()
    with subprocess.Popen(job.command, cwd=job.folder, env=job.prepare()) as launcher:
        while launcher.poll() is None:
            time.sleep(0.02)
            try:
                run.most_disk_bytes = max(run.most_disk_bytes, run.log.stat().st_blocks * 512)
                quarter = min(3, 4 * struct.unpack("q", count.read_bytes())[0] // ROUNDS)
                run.launcher_bytes[quarter] = max(run.launcher_bytes[quarter], launcher_peak_bytes(launcher.pid))
            except (OSError, struct.error):
                pass  # It is starting or ending.
    run.seconds = time.perf_counter() - start
    if launcher.returncode != 0:
        raise BenchmarkError(f"keep, {name}: status {launcher.returncode}")
    return run


def report_on(jobs: Jobs, run: Run, *flags: str) -> Job:
    job = Job("keep", "report", [str(jobs.build / "memlog-report"), *flags, str(run.log)], jobs.folder)
    job.run()
    return job


def figures_of(jobs: Jobs, run: Run) -> dict[tuple[str, str, str], int]:
    """By view, row and field."""
    figures = {}
    for view in ("heap", "leaks"):
        report = json.loads(report_on(jobs, run, "--view", view, "--format", "json", "--top", "0").output)
        if not report["complete"]:
            raise BenchmarkError(f"{run.log.name} is not whole: {report['warnings']}")
        for row in [{**report["total"], "name": "total"}, *report["rows"]]:
            figures |= {(view, row["name"], name): row[name] for name in FIGURES if name in row}
    return figures
