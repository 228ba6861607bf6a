"""The commands that the benchmark measures. Asking twice for a job gives the same job."""
import json
import random
import shutil
import subprocess
from functools import cache
from pathlib import Path
from string import ascii_lowercase

from measure import BenchmarkError, Job

WORKLOADS = Path(__file__).resolve().parent / "workloads"
SHAPES = WORKLOADS.parent / "shapes"
# heaptrack doesn't follow g++ into cc1plus, so comparisons with it use these.
FIVE = ["python", "sqlite", "jq", "containers", "pipeline"]
# Nearly every stack of these is new to its thread.
CLIFFS = ["trees", "recursion", "pool"]
NINE = [*FIVE, "g++", *CLIFFS]

PROCESSES = 2000
SPANS = 5_000_000
LIVE_BLOCKS = 20_000_000
SNAPSHOT_BLOCKS = 5_000_000
RULES = 1000

# Interpreters are to use malloc for every object, and to do the same each time.
INTERPRETER_SETTINGS = {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0", "USE_ZEND_ALLOC": "0", "R_HOME": "/usr/lib/R"}
SETTINGS: dict[str, dict[str, str]] = {
    "traced": {},
    "scripts": {"MEMLOG_SCRIPTS": "1"},
    "snapshot": {"MEMLOG_SNAPSHOT": "exit"},
    "paused": {"MEMLOG_PAUSED": "1"},
    "sampled": {"MEMLOG_SAMPLE": "512KiB"},
    "cpu": {"MEMLOG_CPU_HZ": "250"},
    "spans": {"MEMLOG_SPANS": "*"},
}
# The five's peers record no frames of scripts, so among the five only the mode "scripts" does.
FIVE_SETTINGS = {"MEMLOG_SCRIPTS": "0"}
MEMRAY_FLAGS = {"memray": [], "memray-native": ["--native"]}
MEMRAY_PACKAGES = ["python=3.13", "memray=1.19"]


def shapes(programs: Path) -> dict[str, list[str]]:
    """Programs of other shapes than the workloads. Each is one process, since heaptrack follows no others."""
    return {
        "clang": ["/usr/bin/clang++", "-O1", "-c", f"{WORKLOADS}/regex_unit.cpp", "-o", "/dev/null"],
        "cmake": ["cmake", "-P", f"{SHAPES}/fibonacci.cmake"],
        "awk": ["gawk", "-f", f"{SHAPES}/words.awk"],
        "make": ["make", "-s", "-f", f"{SHAPES}/expand.mk"],
        "lua": ["lua5.4", f"{SHAPES}/trees.lua"],
        "ruby": ["ruby", f"{SHAPES}/nested.rb"],
        "R": ["/usr/lib/R/bin/exec/R", "--no-echo", "--vanilla", f"--file={SHAPES}/sorting.R"],
        "java": ["java", f"{SHAPES}/Hello.java"],
        "perl": ["perl", f"{SHAPES}/grammar.pl"],
        "php": ["php", f"{SHAPES}/nested.php"],
        "nested-jq": ["jq", "-n", "-f", f"{SHAPES}/nested.jq"],
        "nested-python": ["/usr/bin/python3", f"{SHAPES}/nested.py"],
        "server": ["/usr/bin/python3", f"{SHAPES}/server.py"],
        **{name: [f"{programs}/{name}"] for name in ("coroutines", "arrays", "modules", "crowd", "evaluator")},
    }


def commands(programs: Path) -> dict[str, list[str]]:
    """The system's own tools are named by path, since PATH may lead to a wrapper such as ccache."""
    steps = f"{programs}/steps"
    return {
        "python": ["/usr/bin/python3", f"{WORKLOADS}/documents.py"],
        "sqlite": ["sqlite3", ":memory:", f".read '{WORKLOADS}/orders.sql'"],
        "jq": ["jq", "-n", "-f", f"{WORKLOADS}/groups.jq"],
        "containers": [f"{programs}/containers"],
        "pipeline": [f"{programs}/pipeline", "2"],
        "pipeline-8": [f"{programs}/pipeline", "8"],
        "g++": ["/usr/bin/g++", "-O1", "-c", f"{WORKLOADS}/regex_unit.cpp", "-o", "/dev/null"],
        "trees": [f"{programs}/trees"],
        "recursion": ["bash", f"{WORKLOADS}/recursion.sh"],
        "recursion-10x": ["bash", f"{WORKLOADS}/recursion.sh", "24"],
        "pool": [f"{programs}/pool", "64", "10000", "4000000"],
        "pool-1": [f"{programs}/pool", "1", "10000", "4000000"],
        "pool-10x": [f"{programs}/pool", "64", "10000", "40000000"],
        "forty": [steps, "fork=40", "churn=100000"],
        "forks": [steps, f"fork={PROCESSES}", "churn=3"],
        "execs": [steps, f"fork={PROCESSES}", "exec", steps, "churn=3"],
        "empty-scopes": [f"{programs}/scopes", str(SPANS), "0"],
        "scopes": [f"{programs}/scopes", "2000000", "1"],
        "scopes-disabled": [f"{programs}/scopes_disabled", "2000000", "1"],
        "stacks-1": [f"{programs}/many_stacks", "1", "20"],
        "stacks-32": [f"{programs}/many_stacks", "32", "14"],
        "events-1x": [f"{programs}/live_blocks", "100000", "1000000"],
        "events-10x": [f"{programs}/live_blocks", "100000", "10900000"],
        "live-blocks": [f"{programs}/live_blocks", str(LIVE_BLOCKS), "0"],
        "linked-blocks": [f"{programs}/linked_blocks", str(SNAPSHOT_BLOCKS)],
        "conda-python": [f"{programs}/memray/bin/python3", f"{WORKLOADS}/documents.py"],
        **shapes(programs),
    }


class Jobs:
    """Jobs in the order of their stages: programs, then what is made of their logs, then reports."""

    def __init__(self, build: Path, folder: Path) -> None:
        self.build = build
        self.folder = folder
        self.programs: list[Job] = []
        self.on_one_core: list[Job] = []
        self.inputs: list[Job] = []
        self.reports: list[Job] = []

    @cache
    def program(self, workload: str, mode: str) -> Job:
        """The mode is bare, heaptrack, lsan, or a key of MEMRAY_FLAGS or of SETTINGS."""
        job = self._program(workload, mode)
        self.programs.append(job)
        return job

    @cache
    def sharing_core(self, group: str, workload: str, mode: str) -> Job:
        """The same, to run at once with the others of its group, on one core."""
        job = self._program(workload, mode, suffix="-shared")
        job.group = group
        self.on_one_core.append(job)
        return job

    @cache
    def gated(self, workload: str, mode: str) -> Job:
        """Shares a core too, and runs a command before main. The mode is bare, traced, attached or detached."""
        job = self._program(workload, "traced" if mode == "traced" else "bare", suffix="-gated")
        job.group, job.name = f"{workload}-gated", f"{mode}-gated"
        # As an orphan, the launcher adds nothing to the workload's CPU time.
        launcher = f"{self.build}/memlog --pid $PPID --no-report --file {workload}-{mode}.log"
        job.environment["GATE_COMMAND"] = {
            "attached": f"({launcher} 2>&1 &) | grep -q 'attached to'",
            "detached": f"({launcher} --duration 1ms 2>&1 &) | grep -c 'attached to' >/dev/null",
        }.get(mode, "(echo 2>&1 &) | grep -q ''")
        job.environment["LD_PRELOAD"] = f"{job.environment.get('LD_PRELOAD', '')} {self.build}/bench/gate.so"
        self.on_one_core.append(job)
        return job

    @cache
    def stalls(self, idle_threads: int) -> list[float]:
        """Each run's longest stall, in milliseconds, of a thread that allocates while memlog comes and goes."""
        launcher = f"{self.build}/memlog --pid $PPID --no-report --duration 20ms --file stalls.log 2>/dev/null"
        job = Job("stalls", f"{idle_threads} idle", [f"{self.build}/bench/stalls", str(idle_threads), launcher],
                  self.folder)
        longest: list[float] = []
        job.then = lambda: longest.append(float(job.output))
        self.programs.append(job)
        return longest

    @cache
    def log(self, workload: str, mode: str = "traced") -> Job:
        """The same, where only its product is wanted and one run will do."""
        job = self._program(workload, mode, suffix="-input")
        self.inputs.append(job)
        return job

    @cache
    def converted(self, log: Job, output_format: str, *flags: str) -> Job:
        product = self.folder / f"{log.group}-{log.name}.{output_format}"
        command = [f"{self.build}/memlog-report", "--format", output_format, *flags, "-o", str(product),
                   str(log.product)]
        self.inputs.append(Job(log.group, output_format, command, self.folder, product=product))
        return self.inputs[-1]

    @cache
    def report(self, log: Job, *flags: str, tool: str = "memlog-report") -> Job:
        """The tool's report. The job's product holds its peak RSS in KiB."""
        command = {"memlog-report": [f"{self.build}/memlog-report"], "wc": ["wc", "-l"]}.get(tool, [tool])
        product = self.folder / f"report-{len(self.reports)}.rss"
        # A child of Python would start with Python's peak, and GNU time is small.
        measured = ["/usr/bin/time", "-f", "%M", "-o", str(product), *command, *flags, str(log.product)]
        self.reports.append(Job(log.group, " ".join([tool, *flags, "of", log.name]), measured, self.folder,
                                product=product))
        return self.reports[-1]

    def rules_file(self) -> str:
        """Rules of each form that people write, of which only the last few match any of a compiler's frames."""
        forms = ["{0} = *{0}_table*", "{0} = {0}::*", "{0} = */src/{0}/*", "{0} = lib{0}.so*", "skip = {0}_?alloc"]
        words = ["".join(random.Random(number).choices(ascii_lowercase, k=7)) for number in range(RULES - 3)]
        lines = [forms[number % len(forms)].format(word) for number, word in enumerate(words)]
        (self.folder / "many.rules").write_text("\n".join([*lines, "parser = c_parse*", "ssa = *ssa*", "rtl = *rtx*"]))
        return "many.rules"

    def install_memray(self) -> bool:
        """With the interpreter of the workload conda-python. False if there is nothing to install it with."""
        prefix = self.build / "bench/memray"
        if (prefix / "bin/memray").exists():
            return True
        if not shutil.which("micromamba"):
            return False
        command = ["micromamba", "create", "-q", "-y", "-p", str(prefix), "-c", "conda-forge", *MEMRAY_PACKAGES]
        if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode != 0:
            raise BenchmarkError(f"micromamba could not install {' and '.join(MEMRAY_PACKAGES)}")
        return True

    def microbenchmarks(self, allocator: str, traced: bool) -> Job:
        preload = [f"{self.build}/libmemlog.so"] * traced + ["libjemalloc.so.2"] * (allocator == "jemalloc")
        log = self.folder / "pairs.log"
        command = [f"{self.build}/bench/malloc_pairs", "--benchmark_format=json"]
        environment = {"LD_PRELOAD": " ".join(preload), "MEMLOG_FILE": str(log)}
        return Job("pairs", f"{allocator} {'traced' if traced else 'bare'}", command, self.folder, environment,
                   log if traced else None)

    def _program(self, workload: str, mode: str, suffix: str = "") -> Job:
        job = Job(workload, mode + suffix, commands(self.build / "bench")[workload], self.folder,
                  dict(INTERPRETER_SETTINGS))
        stem = self.folder / f"{workload}-{job.name}"
        if mode == "heaptrack":
            job.command = [self._heaptrack(), "-o", str(stem), *job.command]
            job.product = Path(f"{stem}.zst")
        elif mode == "lsan":
            # Preloaded, it starts only at the first malloc, and crashes in a signal() before that, as in sqlite3.
            # The C++ library allocates as it loads.
            job.environment |= {"LD_PRELOAD": "liblsan.so.0 libstdc++.so.6", "LSAN_OPTIONS": "exitcode=0"}
        elif mode in MEMRAY_FLAGS:
            job.product = Path(f"{stem}.bin")
            job.command[1:1] = ["-m", "memray", "run", "-q", "-o", str(job.product), *MEMRAY_FLAGS[mode]]
        elif mode != "bare":
            job.product = Path(f"{stem}.log")
            job.environment |= (FIVE_SETTINGS if workload in FIVE else {}) | SETTINGS[mode]
            job.environment |= {"LD_PRELOAD": f"{self.build}/libmemlog.so", "MEMLOG_FILE": str(job.product)}
        return job

    @cache
    def _heaptrack(self) -> str:
        """heaptrack opens any heaptrack_gui that lies beside its script, so this is a copy that stands alone."""
        script = shutil.which("heaptrack")
        if not script:
            raise BenchmarkError("heaptrack is not installed")
        root = self.folder / "heaptrack"
        (root / "bin").mkdir(parents=True)
        for libraries in Path(script).resolve().parent.parent.glob("lib*"):
            (root / libraries.name).symlink_to(libraries)
        return str(shutil.copy(script, root / "bin"))


def events_in(report: Job) -> int:
    """The allocations and frees of a JSON report, which must be of a whole log."""
    assert report.product
    content = json.loads(report.product.read_text())
    total = content["total"]
    if not content["complete"] or total["unmatched_frees"] or not total["allocations"]:
        raise BenchmarkError(f"{report.group}: the log is not whole: {content['warnings']}")
    return int(total["allocations"] + total["frees"])


def unreachable_blocks(report: Job) -> int:
    assert report.product
    return int(json.loads(report.product.read_text())["total"]["unreachable_blocks"])


def duration_ms(report: Job) -> float:
    assert report.product
    return float(json.loads(report.product.read_text())["duration_ms"])


def peak_rss_bytes(report: Job) -> int:
    assert report.product
    return int(report.product.read_text()) * 1024
