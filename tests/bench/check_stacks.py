#!/usr/bin/env python3
"""Runs the workloads under the tracer's checking build: check_stacks.py BUILD_FOLDER.

That build compares each allocation's stack with libgcc's, and aborts on a difference.
"""
import os
import re
import subprocess
import sys
from pathlib import Path

from jobs import INTERPRETER_SETTINGS, NINE, commands


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    log = build / "check-stacks.log"
    settings = INTERPRETER_SETTINGS | {"LD_PRELOAD": f"{build}/libmemlog-check.so", "MEMLOG_FILE": str(log)}
    failed = False
    for name in NINE:
        result = subprocess.run(commands(build / "bench")[name], env=os.environ | settings, check=False,
                                capture_output=True, text=True)
        checked = sum(map(int, re.findall(r"memlog: checked (\d+) stacks", result.stderr)))
        if result.returncode == 0 and checked > 0:
            print(f"{name}: {checked:,} stacks equal libgcc's", flush=True)
        else:
            failed = True
            print(f"{name}: FAILED with status {result.returncode}\n{result.stderr}", flush=True)
    log.unlink(missing_ok=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
