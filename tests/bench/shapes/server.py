"""A server with a thread for each request, under load from clients in the same process, on loopback."""
import json
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps([{"path": self.path, "row": row} for row in range(100)]).encode())

    def log_message(self, *_: object) -> None:
        pass


def fetch(number: int) -> int:
    connection = HTTPConnection("127.0.0.1", server.server_port)
    connection.request("GET", f"/{number}")
    return len(json.load(connection.getresponse()))


ThreadingHTTPServer.request_queue_size = 64
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
Thread(target=server.serve_forever, daemon=True).start()
with ThreadPoolExecutor(16) as clients:
    print(sum(clients.map(fetch, range(1500))))
