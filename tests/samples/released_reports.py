"""Checks that memlog-report still says of the sample logs what the first release said.

    released_reports.py check MEMLOG_REPORT    prints each difference, and fails if there is one
    released_reports.py record MEMLOG_REPORT   stores that program's reports: only ever run it on a release

JSON may gain fields, and warnings may be worded anew. The other formats must match to the byte.
"""
import gzip
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SAMPLES = Path(__file__).resolve().parent
STORED = SAMPLES / "released_reports.json.gz"
MEMORY_VIEWS = ["heap", "mapped", "pools", "leaks"]


def questions() -> Iterator[str]:
    """The names in these logs don't depend on the machine: their modules are absent, or they are packed."""
    for view in [*MEMORY_VIEWS, "spans", "cpu"]:
        for log in ["mixed1.log", "mixed1.packed", "sampled1.log", "version1.packed", "tags.nit"]:
            yield f"{log} --format json --view {view} --top 3 --stacks=2"
        for part in ["--from warm --to half", "--to 20ms", "--process tool", "--thread worker", "--tag parser*"]:
            yield f"mixed1.log --format json --view {view} --top 3 {part}"
    for by in ["function", "line", "type", "module", "thread", "process", "size"]:
        yield f"mixed1.log --format json --top 2 --by {by}"
    for sort in ["at-peak", "allocated", "count", "live", "growth", "temporary"]:
        yield f"mixed1.log --format json --top 2 --from half --sort {sort}"
    yield "mixed1.packed --format json --top 2 --to warm"
    yield "sampled1.log --format json --top 2 --from warm --interval 50ms"
    yield "tags.nit --format json --top 2 --by size"
    for output_format in ["csv", "folded", "massif", "nit", "memplot", "chrome"]:
        yield f"mixed1.log --format {output_format} --top 2 --from warm --to half"
        yield f"tags.nit --format {output_format} --top 2"


def answer(program: str, question: str) -> object:
    output = subprocess.run([program, *question.split()], cwd=SAMPLES, check=True, capture_output=True).stdout
    if "--format json" not in question:
        return output.decode().splitlines()
    report = json.loads(output)
    del report["warnings"]
    return report


def differences(released: object, now: object, place: str) -> Iterator[str]:
    if isinstance(released, dict) and isinstance(now, dict):
        for key, value in released.items():
            yield from differences(value, now.get(key, "missing"), f"{place}.{key}")
    elif isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        for index, (old, new) in enumerate(zip(released, now)):
            yield from differences(old, new, f"{place}[{index}]")
    elif released != now:
        yield f"{place}: was {released!r:.200}, is {now!r:.200}"


def main(action: str, program: str) -> int:
    program = str(Path(program).resolve())
    if action == "record":
        reports = {question: answer(program, question) for question in questions()}
        STORED.write_bytes(gzip.compress(json.dumps(reports).encode(), mtime=0))
        return 0
    stored = json.loads(gzip.decompress(STORED.read_bytes()))
    found = [difference for question, released in stored.items()
             for difference in differences(released, answer(program, question), f"{question}: ")]
    print(*found[:50], f"{len(stored)} reports, {len(found)} differences", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
