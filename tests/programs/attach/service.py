"""Takes commands as service.c does. Each makes and frees a code object."""
import ctypes
import itertools
import sys

PR_SET_PTRACER = 0x59616D61


def serve():
    return eval("bytearray(7777)")


# Yama would let only an ancestor attach.
ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)
with open(sys.argv[1], "r+b", buffering=0) as commands:
    for number in itertools.count():
        print(f"<{number}>", flush=True)
        if commands.readline() == b"exit\n":
            break
        serve()
