"""Allocates from every kind of Python frame. Each block has a size of its own, and a line of output gives that size
and then the stack, as Python itself sees it."""
import asyncio
import atexit
import ctypes
import itertools
import os
import sys
import threading

# A call through CDLL gives up the GIL.
malloc = ctypes.CDLL(None).malloc
sizes = itertools.count(700_001)


def say(size, frame):
    names = []
    while frame:
        code = frame.f_code
        names.append(f"{getattr(code, 'co_qualname', code.co_name)} {code.co_filename}:{frame.f_lineno}")
        frame = frame.f_back
    os.write(1, f"{size}\t{chr(9).join(names[:20])}\n".encode(errors="surrogateescape"))
    return size


def grab():
    return malloc(say(next(sizes), sys._getframe()))


class Cart:
    def __init__(self):
        grab()

    @property
    def total(self):
        return grab()

    def __del__(self):
        grab()


def called_from_c():
    return sorted([1, 2], key=lambda number: grab() and number)


def inner_generator():
    try:
        yield grab()
    except KeyError:
        yield grab()


def outer_generator():
    yield from inner_generator()


def generators():
    list(outer_generator())
    thrown_into = outer_generator()
    next(thrown_into)
    thrown_into.throw(KeyError())
    return [grab() for _ in range(2)], sum(grab() and 1 for _ in range(2))


async def task():
    await asyncio.sleep(0)
    grab()


async def tasks():
    await asyncio.gather(task(), task())


def recurse(depth):
    return recurse(depth - 1) if depth else grab()


def goes_backwards():
    return max(
        grab(),
        grab(),
        key=lambda _: grab(),
    )


def reuse_code_objects():
    """Each takes the last one's address, and some differ from it in nothing but their line table."""
    for number in range(30):
        exec(compile("\n" * (number % 7) + "grab()", "<string>", "exec"))
    template = compile("grab()", "template", "exec")
    for number in range(30):
        exec(template.replace(co_filename=f"copy{number % 3}.py"))


def odd_names():
    for name in ("größe", "大きさ", "𠀀"):
        exec(compile(f"def {name}(): grab()\n{name}()", f"/a folder/{name}.py", "exec"), {"grab": grab})

    class Name(str):
        pass
    exec(compile("grab()", "plain", "exec").replace(co_filename=Name("subclass.py")))


def long_module():
    exec(compile("".join(f"x = [{n}]\n" + "\n" * 300 * (n % 900 == 0) + "grab()\n" * (n % 1000 == 0)
                         for n in range(4001)), "long.py", "exec"))


def threads():
    workers = [threading.Thread(target=lambda: [recurse(2) for _ in range(5)]) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def forked():
    global sizes
    if os.fork() == 0:
        sizes = itertools.count(800_001)
        recurse(3)
        called_from_c()
        os._exit(0)
    os.wait()


def churn():
    while True:
        ctypes.CDLL(None).free(ctypes.c_void_p(0))
        bytearray(2000)


def main():
    forked()
    for _ in range(20):  # Often enough for the calls to be specialized.
        Cart().total
    called_from_c()
    generators()
    asyncio.run(tasks())
    recurse(3)
    recurse(500)
    goes_backwards()
    reuse_code_objects()
    odd_names()
    long_module()
    threads()
    atexit.register(grab)
    # Finalization frees this thread's state while it runs.
    threading.Thread(target=churn, daemon=True).start()


main()
