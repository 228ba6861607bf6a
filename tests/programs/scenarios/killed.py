"""Reads more than it should, and is then killed as the kernel would kill it."""
import os
import signal


def read_header():
    return bytes(100_000)


def read_all_pages():
    return [b"page %d" % number * 5000 for number in range(2000)]


header = read_header()
pages = read_all_pages()
os.kill(os.getpid(), signal.SIGKILL)
