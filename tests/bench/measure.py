"""Times commands in interleaved rounds."""
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

MOST_ROUNDS = 7
# Threads that contend for locks vary most from run to run, so these groups run several times a round.
REPEATS = {"pipeline": 2, "pipeline-8": 2}


class BenchmarkError(Exception):
    """A command failed or did less than its work, so its time would mean nothing."""


@dataclass(eq=False)
class Job:
    """A command, and what its runs measured. The jobs of a group are compared, so they run back to back."""

    group: str
    name: str
    command: list[str]
    folder: Path
    environment: dict[str, str] = field(default_factory=dict)
    product: Path | None = None
    seconds: list[float] = field(default_factory=list)
    output: str = ""

    def run(self) -> None:
        if self.product:
            self.product.unlink(missing_ok=True)
        inherited = {name: value for name, value in os.environ.items()
                     if not name.startswith(("MEMLOG_", "LD_PRELOAD", "DEBUGINFOD_"))}
        start = time.perf_counter()
        result = subprocess.run(self.command, cwd=self.folder, env=inherited | self.environment, check=False,
                                stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        self.seconds.append(time.perf_counter() - start)
        if result.returncode != 0 or "memlog: " in result.stderr or "LD_PRELOAD" in result.stderr:
            raise BenchmarkError(f"{self.group}, {self.name}: status {result.returncode}\n{result.stderr}")
        self.output = result.stdout
        if self.product:
            # Otherwise the kernel would write it out during a later job.
            with self.product.open("rb") as file:
                os.fsync(file.fileno())

    @property
    def best(self) -> float:
        """Noise only ever adds time, so the shortest run is the nearest to the truth."""
        return min(self.seconds)

    @property
    def noise(self) -> float:
        """By what share the second best run missed the best."""
        return min(sorted(self.seconds)[1:], default=self.best) / self.best - 1

    @property
    def product_bytes(self) -> int:
        assert self.product
        return self.product.stat().st_size


def run_rounds(title: str, jobs: Iterable[Job], rounds: int | None, budget_seconds: float) -> int:
    """Runs each job once a round. Without `rounds`, runs two and then as many as fit. Returns how many."""
    groups: dict[str, list[Job]] = {}
    for job in jobs:
        groups.setdefault(job.group, []).append(job)
    start = time.monotonic()
    done = 0
    while groups and done < (rounds or MOST_ROUNDS):
        if not rounds and done >= 2 and (time.monotonic() - start) * (done + 1) / done > budget_seconds:
            break
        print(f"{title}, round {done + 1}:", end="", file=sys.stderr, flush=True)
        for name, group in groups.items():
            print(f" {name}", end="", file=sys.stderr, flush=True)
            # Each round starts with another job, so that none always follows the same one.
            first = done % len(group)
            for job in (group[first:] + group[:first]) * REPEATS.get(name, 1):
                job.run()
        print(file=sys.stderr)
        done += 1
    return done
