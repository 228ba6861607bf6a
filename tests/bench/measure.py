"""Times commands in interleaved rounds."""
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

MOST_ROUNDS = 7
# Short runs, and threads that contend for locks, vary most from run to run, so these run several times a round.
REPEATS = {"pipeline": 2, "pipeline-8": 2, "trees": 2, "recursion": 3, "pool": 2}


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
    # For a later job whose command depends on the product.
    then: Callable[[], None] = field(default_factory=lambda: lambda: None)

    def run(self) -> None:
        environment = self.prepare()
        start = time.perf_counter()
        result = subprocess.run(self.command, cwd=self.folder, env=environment, check=False,
                                stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        self.finish(time.perf_counter() - start, result.returncode, result.stdout, result.stderr)

    def prepare(self) -> dict[str, str]:
        """Removes the last run's product, and returns the whole environment."""
        if self.product:
            self.product.unlink(missing_ok=True)
        inherited = {name: value for name, value in os.environ.items()
                     if not name.startswith(("MEMLOG_", "LD_PRELOAD", "DEBUGINFOD_", "MAKE"))}
        return inherited | self.environment

    def finish(self, seconds: float, status: int, output: str, errors: str) -> None:
        self.seconds.append(seconds)
        if status != 0 or "memlog: " in errors or "LD_PRELOAD" in errors:
            raise BenchmarkError(f"{self.group}, {self.name}: status {status}\n{errors}")
        self.output = output
        if self.product:
            # Otherwise the kernel would write it out during a later job.
            with self.product.open("rb") as file:
                os.fsync(file.fileno())
        self.then()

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


def run_in_turn(jobs: list[Job]) -> None:
    for job in jobs * REPEATS.get(jobs[0].group, 1):
        job.run()


def run_on_one_core(jobs: list[Job]) -> None:
    """Runs the jobs at once and takes their CPU time. Taking turns every few milliseconds, they all meet the same
    noise, so this tells apart differences of a percent. It is no use for a program whose threads run in parallel."""
    core = {max(os.sched_getaffinity(0))}
    environments = [job.prepare() for job in jobs]
    with ExitStack() as stack:
        started = []
        for job, environment in zip(jobs, environments):
            output, errors = (stack.enter_context(TemporaryFile("w+", errors="replace")) for _ in range(2))
            process = subprocess.Popen(job.command, cwd=job.folder, env=environment, stdin=subprocess.DEVNULL,
                                       stdout=output, stderr=errors, preexec_fn=lambda: os.sched_setaffinity(0, core))
            started.append((stack.enter_context(process), output, errors))
        ends = [os.wait4(process.pid, 0) for process, _, _ in started]
        for job, (process, output, errors), (_, status, usage) in zip(jobs, started, ends):
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            errors.seek(0)
            job.finish(usage.ru_utime + usage.ru_stime, process.returncode, output.read(), errors.read())


def run_rounds(title: str, jobs: Iterable[Job], rounds: int | None, budget_seconds: float,
               run_group: Callable[[list[Job]], None] = run_in_turn) -> int:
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
            run_group(group[first:] + group[:first])
        print(file=sys.stderr)
        done += 1
    return done
