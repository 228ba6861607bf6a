"""The benchmark's targets. A part asks for its jobs and returns a function that makes rows once they have run."""
import sys
from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean, median

import bounded_log
from jobs import (FIVE, LIVE_BLOCKS, NINE, PROCESSES, RULES, SNAPSHOT_BLOCKS, SPANS, Jobs, duration_ms, events_in,
                  peak_rss_bytes, shapes, unreachable_blocks)
from measure import BenchmarkError, Job

MEBIBYTE = 2**20


@dataclass
class Row:
    """A figure whose target is to be at most `limit`."""

    what: str
    measured: float
    limit: float
    unit: str
    note: str = ""


Rows = Callable[[], list[Row]]
Pairs = list[tuple[Job, Job]]


def pairs(jobs: Jobs, workloads: list[str], mode: str, base: str = "bare") -> Pairs:
    return [(jobs.program(name, base), jobs.program(name, mode)) for name in workloads]


def slowdown(runs: Pairs) -> float:
    return geometric_mean(changed.best / base.best for base, changed in runs)


def added_seconds(runs: Pairs) -> float:
    return sum(changed.best - base.best for base, changed in runs)


def slowdown_row(what: str, runs: Pairs, limit: float) -> Row:
    each = ", ".join(f"{base.group} {changed.best / base.best:.2f}" for base, changed in runs)
    return Row(what, slowdown(runs), limit, "x", each if len(runs) > 1 else "")


def worst_row(what: str, figures: dict[str, float], limit: float, unit: str) -> Row:
    return Row(f"{what}, at worst", max(figures.values()), limit, unit,
               ", ".join(f"{name} {figure:.2f}" for name, figure in figures.items()))


def tracing(jobs: Jobs) -> Rows:
    five = pairs(jobs, FIVE, "traced")
    others = [("pipeline, 2 threads", pairs(jobs, ["pipeline"], "traced"), 1.5),
              ("pipeline, 8 threads", pairs(jobs, ["pipeline-8"], "traced"), 1.5),
              ("g++, traced", pairs(jobs, ["g++"], "traced"), 1.2),
              ("trees", pairs(jobs, ["trees"], "traced"), 2),
              ("recursion", pairs(jobs, ["recursion"], "traced"), 3),
              ("pool", pairs(jobs, ["pool"], "traced"), 5)]
    logs = [(jobs.program(name, "traced"), jobs.converted(jobs.program(name, "traced"), "json")) for name in NINE]

    def rows() -> list[Row]:
        sizes = {log.group: log.product_bytes / events_in(report) for log, report in logs}
        return [slowdown_row("slowdown with full stacks, geometric mean", five, 1.2),
                *(slowdown_row(*other) for other in others),
                worst_row("the log, per event", sizes, 7, " B")]
    return rows


def heaptrack(jobs: Jobs) -> Rows:
    ours, theirs = pairs(jobs, FIVE, "traced"), pairs(jobs, FIVE, "heaptrack")
    return lambda: [Row("time added, as a share of heaptrack's", added_seconds(ours) / added_seconds(theirs), 0.1, "",
                        f"{added_seconds(ours):.2f} s against {added_seconds(theirs):.2f} s; "
                        f"heaptrack's slowdown is {slowdown(theirs):.2f}x")]


def other_shapes(jobs: Jobs) -> Rows:
    runs = {name: [jobs.program(name, mode) for mode in ("bare", "traced", "heaptrack")] for name in shapes(jobs.build)}

    def rows() -> list[Row]:
        slowdowns = {name: ours.best / bare.best for name, (bare, ours, _) in runs.items()}
        shares = {name: (ours.best - bare.best) / (theirs.best - bare.best) for name, (bare, ours, theirs) in runs.items()}
        return [worst_row("other shapes: slowdown", slowdowns, 3, "x"),
                worst_row("other shapes: time added, as a share of heaptrack's", shares, 0.25, "")]
    return rows


def memory(jobs: Jobs) -> Rows:
    runs = {threads: (jobs.log(f"stacks-{threads}", "bare"), jobs.log(f"stacks-{threads}")) for threads in (1, 32)}

    def private_mebibytes(job: Job) -> float:
        return int(job.output.split()[0]) / MEBIBYTE
    return lambda: [Row(f"the tracer's private memory, {threads} thread{'s' * (threads > 1)}",
                        private_mebibytes(traced) - private_mebibytes(bare), 16 + threads / 4, " MiB",
                        "every block live, and from a stack of its own")
                    for threads, (bare, traced) in runs.items()]


def idle(jobs: Jobs) -> Rows:
    paused = pairs(jobs, FIVE, "paused")
    header = [(jobs.program("scopes-disabled", "bare"), jobs.program("scopes", "bare"))]
    return lambda: [slowdown_row("started paused", paused, 1.02),
                    slowdown_row("the header without the tracer", header, 1.02)]


def sampling(jobs: Jobs) -> Rows:
    sampled = pairs(jobs, FIVE, "sampled")
    return lambda: [slowdown_row("sampling at 512 KiB", sampled, 1.03)]


def one_core_row(what: str, runs: Pairs, limit: float) -> Row:
    ratios = {base.group: sum(changed.seconds) / sum(base.seconds) for base, changed in runs}
    each = ", ".join(f"{name} {ratio:.3f}" for name, ratio in ratios.items())
    return Row(f"on one core: {what}", geometric_mean(ratios.values()), limit, "x", each if len(runs) > 1 else "")


def one_core(jobs: Jobs) -> Rows:
    """The targets that lie within the noise of wall time, again, for the workloads that have one thread."""
    def shared(workloads: list[str], mode: str, base: str = "bare") -> Pairs:
        return [(jobs.sharing_core(name, name, base), jobs.sharing_core(name, name, mode)) for name in workloads]

    four = [name for name in FIVE if name != "pipeline"]
    header = [(jobs.sharing_core("scopes", "scopes-disabled", "bare"), jobs.sharing_core("scopes", "scopes", "bare"))]
    compared = [("started paused", shared(four, "paused"), 1.02),
                ("the header without the tracer", header, 1.02),
                ("sampling at 512 KiB", shared(four, "sampled"), 1.03),
                ("CPU samples, over tracing alone", shared(four, "cpu", base="traced"), 1.02)]
    return lambda: [one_core_row(*each) for each in compared]


def processes(jobs: Jobs) -> Rows:
    kinds = {"fork": pairs(jobs, ["forks"], "traced"), "fork and exec": pairs(jobs, ["execs"], "traced")}
    return lambda: [Row(f"time added per process, {kind}", added_seconds(runs) / PROCESSES * 1e3, 1, " ms")
                    for kind, runs in kinds.items()]


def profiling(jobs: Jobs) -> Rows:
    spans = pairs(jobs, ["empty-scopes"], "spans")
    samples = pairs(jobs, FIVE, "cpu", base="traced")
    return lambda: [Row("a logged span", added_seconds(spans) / SPANS * 1e9, 100, " ns"),
                    slowdown_row("CPU samples at 250 Hz, over tracing alone", samples, 1.02)]


def report(jobs: Jobs) -> Rows:
    logs = [jobs.program(name, "traced") for name in FIVE]
    their_logs = [jobs.program(name, "heaptrack") for name in FIVE]
    ours = [jobs.report(log) for log in logs]
    theirs = [jobs.report(log, tool="heaptrack_print") for log in their_logs]
    packed = [jobs.converted(log, "packed") for log in logs]
    compiling, its_report = jobs.program("g++", "bare"), jobs.report(jobs.program("g++", "traced"))

    def rows() -> list[Row]:
        seconds = [sum(job.best for job in side) for side in (ours, theirs)]
        sizes = [sum(job.product_bytes for job in side) / MEBIBYTE for side in (packed, their_logs)]
        return [Row("memlog-report's time over heaptrack_print's", seconds[0] / seconds[1], 0.2, "",
                    f"{seconds[0]:.2f} s against {seconds[1]:.2f} s"),
                Row("g++'s report over the compile", its_report.best / compiling.best, 1, "",
                    f"{its_report.best:.2f} s against {compiling.best:.2f} s"),
                Row("the packed logs over heaptrack's", sizes[0] / sizes[1], 1, "",
                    f"{sizes[0]:.2f} MiB against {sizes[1]:.2f} MiB")]
    return rows


def questions(jobs: Jobs) -> Rows:
    """What a report costs beside the run, and other questions beside the plain report."""
    runs = {name: jobs.program(name, "traced") for name in NINE}
    plain = {name: jobs.report(log) for name, log in runs.items()}
    pages = {name: (jobs.report(log), jobs.report(log, "-o", "page.html"))
             for name, log in {**{name: runs[name] for name in FIVE}, "forty": jobs.log("forty")}.items()}
    ruled = jobs.report(runs["g++"], "--rules", jobs.rules_file())
    one_thread = jobs.program("pool-1", "traced")
    its_report = jobs.report(one_thread)

    long_log = jobs.log("events-10x")
    whole, summary, window = jobs.report(long_log), jobs.converted(long_log, "json"), jobs.report(long_log, "--to")
    summary.then = lambda: window.command.insert(-1, f"{duration_ms(summary) / 10}ms")
    return lambda: [
        worst_row("the report over the traced run", {name: plain[name].best / runs[name].best for name in NINE}, 2, "x"),
        worst_row("the page over the text report", {name: page.best / text.best for name, (text, page) in pages.items()},
                  3, "x"),
        Row("a log's first tenth over the whole", window.best / whole.best, 0.2, ""),
        Row(f"{RULES:,} rules over none, on g++", ruled.best / plain["g++"].best, 2, "x"),
        Row("pool, 64 threads over 1: the log", runs["pool"].product_bytes / one_thread.product_bytes, 2, "x"),
        Row("pool, 64 threads over 1: the report's time", plain["pool"].best / its_report.best, 2, "x")]


def nit(jobs: Jobs) -> Rows:
    text = jobs.converted(jobs.log("containers"), "nit")
    ours, counting = jobs.report(text), jobs.report(text, tool="wc")
    return lambda: [Row("reading Nit text, over wc -l", ours.best / counting.best, 20, "x",
                        f"{text.product_bytes / MEBIBYTE:.0f} MiB in {ours.best:.2f} s")]


def scale(jobs: Jobs) -> Rows:
    short, long, crowded = (jobs.report(jobs.log(name)) for name in ("events-1x", "events-10x", "live-blocks"))
    packing = jobs.report(jobs.log("live-blocks"), "-o", "live-blocks.packed")
    grown = {name: (jobs.report(jobs.log(name)), jobs.report(jobs.log(f"{name}-10x"))) for name in ("recursion", "pool")}
    return lambda: [
        *(Row(f"ten times the {name}: the report's memory", peak_rss_bytes(large) / peak_rss_bytes(small), 1.5, "x")
          for name, (small, large) in grown.items()),
        Row("packing's memory per block, 20 million live", peak_rss_bytes(packing) / LIVE_BLOCKS, 40, " B",
            f"{packing.best:.1f} s"),
        Row("ten times the events: the report's time", long.best / short.best, 11, "x"),
        Row("ten times the events: the report's memory", peak_rss_bytes(long) / peak_rss_bytes(short), 1.2, "x"),
        Row("the report's memory per block, 20 million live", peak_rss_bytes(crowded) / LIVE_BLOCKS, 32, " B")]


def attach(jobs: Jobs) -> Rows:
    stalls = {f"{count + 1} threads": jobs.stalls(count) for count in (0, 200)}
    four = [name for name in FIVE if name != "pipeline"]
    compared = [(what, [(jobs.gated(name, base), jobs.gated(name, mode)) for name in four], limit)
                for what, mode, base, limit in (("attached, over preloaded", "attached", "traced", 1.1),
                                                ("detached, over bare", "detached", "bare", 1.01))]
    return lambda: [worst_row("attaching and detaching stop a thread for",
                              {name: median(each) for name, each in stalls.items()}, 50, " ms"),
                    *(one_core_row(*comparison) for comparison in compared)]


def snapshots(jobs: Jobs) -> Rows:
    crowded = jobs.program("linked-blocks", "snapshot")
    stands: list[float] = []
    crowded.then = lambda: stands.append(float(crowded.output))
    views = {view: jobs.report(crowded, "--view", view) for view in ("leaks", "holders", "resident")}
    verdict = jobs.converted(crowded, "json", "--view", "leaks")
    ours, theirs = pairs(jobs, FIVE, "snapshot"), pairs(jobs, FIVE, "lsan")
    checks = [jobs.report(log, "--view", "leaks") for _, log in ours]

    def rows() -> list[Row]:
        if not 0.99 <= unreachable_blocks(verdict) / (SNAPSHOT_BLOCKS / 1000) <= 1:
            raise BenchmarkError(f"linked-blocks: {unreachable_blocks(verdict)} blocks are unreachable")
        whole = {bare.group: (log.best + check.best) / bare.best for (bare, log), check in zip(ours, checks)}
        lsan = slowdown(theirs)
        return [Row("5 million blocks: the program stands still", min(stands), 0.5, " s"),
                worst_row("5 million blocks: the report's time", {view: job.best for view, job in views.items()}, 3, " s"),
                worst_row("5 million blocks: the report's memory per block",
                          {view: peak_rss_bytes(job) / SNAPSHOT_BLOCKS for view, job in views.items()}, 100, " B"),
                Row("a run with a snapshot at exit, over LeakSanitizer's", slowdown(ours) / lsan, 1, "",
                    f"{slowdown(ours):.2f}x against {lsan:.2f}x"),
                Row("the same, with the report of its leaks", geometric_mean(whole.values()) / lsan, 1, "",
                    ", ".join(f"{bare.group} {whole[bare.group]:.2f}x against {run.best / bare.best:.2f}x"
                              for bare, run in theirs))]
    return rows


def scripts(jobs: Jobs) -> Rows:
    debians = pairs(jobs, ["python"], "scripts")
    if not jobs.install_memray():
        print("scripts: memray is left out, since micromamba is not on PATH", file=sys.stderr)
        return lambda: [slowdown_row("python, with Python frames", debians, 1.6)]
    ours, plain, native = (pairs(jobs, ["conda-python"], mode) for mode in ("scripts", "memray", "memray-native"))
    return lambda: [slowdown_row("python, with Python frames", debians, 1.6),
                    Row("the same on conda-forge's 3.13", slowdown(ours), 1.6, "x",
                        f"memray's is {slowdown(plain):.2f}x, and {slowdown(native):.2f}x with native frames")]


def keep(jobs: Jobs) -> Rows:
    """KEEP_EVENTS in the environment sets the run's length. The log without bounds takes 4 bytes for each."""
    def rows() -> list[Row]:
        kept = bounded_log.record(jobs, "kept", ["--keep", str(bounded_log.KEEP_BYTES)])
        whole = bounded_log.record(jobs, "whole", [])
        ours, truth = (bounded_log.figures_of(jobs, run) for run in (kept, whole))
        whole.log.unlink()
        events = truth["heap", "total", "allocations"] + truth["heap", "total", "frees"]
        early_bytes, late_bytes = kept.launcher_bytes[0], max(kept.launcher_bytes)
        return [Row("--keep 64M: the most disk use, over that", kept.most_disk_bytes / bounded_log.KEEP_BYTES, 1.1, "x",
                    f"{events:,} events in {kept.seconds:.1f} s; without bounds "
                    f"{whole.most_disk_bytes / MEBIBYTE:.0f} MiB in {whole.seconds:.1f} s"),
                Row("--keep: figures that differ from those without bounds",
                    sum(ours.get(key) != truth.get(key) for key in ours | truth), 0, "", f"of {len(truth)}"),
                Row("--keep: the launcher's memory, over that of the first quarter", late_bytes / early_bytes, 1.2, "x",
                    f"{late_bytes / MEBIBYTE:.1f} MiB"),
                Row("--keep: the report", min(bounded_log.report_on(jobs, kept).best for _ in range(3)), 2, " s")]
    return rows


PARTS: dict[str, Callable[[Jobs], Rows]] = {
    part.__name__: part
    for part in (tracing, heaptrack, other_shapes, memory, idle, sampling, processes, profiling, one_core, report,
                 questions, nit, scale, attach, snapshots, scripts, keep)}
