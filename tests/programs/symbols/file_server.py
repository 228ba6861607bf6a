"""Serves a folder on a free port of the loopback interface, and prints that port and each request's path."""
import http.server
import socketserver


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_request(self, code: object = "-", size: object = "-") -> None:
        print(self.path, flush=True)


# HTTPServer would ask the name service for this host's name.
with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
    print(f"{server.server_address[1]} is the port", flush=True)
    server.serve_forever()
