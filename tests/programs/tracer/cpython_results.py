"""Prints each test of the JUnit file that CPython's test runner has written, with its result."""
import sys
from xml.etree import ElementTree

for case in ElementTree.parse(sys.argv[1]).iter("testcase"):
    results = [child.tag for child in case if child.tag in ("error", "failure", "skipped")]
    print(case.get("name"), results[0] if results else "ok")
