"""Keeps memory from several lines. Given an argument, it prints the bytes that tracemalloc finds for each."""
import os
import sys
import tracemalloc

if sys.argv[1:]:
    tracemalloc.start()


def buffers():
    return [bytearray(10_000) for _ in range(300)]


def words():
    index = {}
    for number in range(20_000):
        word = f"word number {number}"
        index[word] = None
    return index


def rows():
    for number in range(10_000):
        yield [number % 100] * 20


kept = [buffers(), words(), list(rows())]
for _ in range(100):
    passing = bytes(50_000)
kept.append("x" * len(passing) * 40)

if sys.argv[1:]:
    for line in tracemalloc.take_snapshot().statistics("lineno"):
        if line.size > 40_000:
            print(f"lines.py:{line.traceback[0].lineno} {line.size}", flush=True)
os._exit(0)
