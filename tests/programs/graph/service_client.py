"""Load for service.cpp: service_client.py SOCKET REQUESTS quit|keep [FIRST_ID]"""

import socket
import sys
import time


def connect():
    deadline = time.monotonic() + 120
    while True:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(sys.argv[1])
            return connection
        except OSError:
            connection.close()
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


first = int(sys.argv[4]) if len(sys.argv) > 4 else 0
end = first + int(sys.argv[2])
for start in range(first, end, 200):
    with connect() as client:
        time.sleep(0.01)
        for number in range(start, min(start + 200, end)):
            client.send(b"GET %d /some/long/path/name" % number)
            client.recv(16)
if sys.argv[3] == "quit":
    with connect() as client:
        client.send(b"quit")
