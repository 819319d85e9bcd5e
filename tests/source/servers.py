"""A loopback web server that misbehaves on request, and that is also a proxy to itself."""

import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.source.tarballs import digest

PAGE = b"\xef\xbb\xbf\n<!DOCTYPE html><title>Sign in to the network</title>"


class Server(ThreadingHTTPServer):
    """Serves `files` by path, whichever host is asked for, and connects to nothing outside.

    Each request takes the next of `faults`; `always` applies when those are used up.
    """

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.files, self.redirects = {}, {}
        self.faults, self.always = [], None
        self.requests = []
        self.tunnel_port = None
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def header_values(self, name):
        return [headers.get(name) for _, headers in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.server.requests.append((self.path, self.headers))
        if not self.server.tunnel_port:
            self._answer(403)
            return
        with socket.create_connection(("127.0.0.1", self.server.tunnel_port)) as far:
            self._answer(200)
            other = {far: self.connection, self.connection: far}
            with suppress(OSError):
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    def do_GET(self):
        server, path = self.server, urlsplit(self.path).path
        server.requests.append((self.path, self.headers))
        fault = server.faults.pop(0) if server.faults else server.always
        if callable(fault):
            fault = fault()
        if fault == "silent":
            server.released.wait()
        elif fault == "html":
            self._answer(200, PAGE)
        elif isinstance(fault, int):
            self._answer(fault)
        elif path in server.redirects:
            self._answer(302, headers={"Location": server.redirects[path]})
        elif path in server.files:
            self._send_file(server.files[path], fault)
        else:
            self._answer(404)

    def _send_file(self, content, fault):
        size, etag = len(content), f'"{digest(content)[:8]}"'
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        if fault == "ignore range" or self.headers.get("If-Range", etag) != etag:
            start = 0
        if start >= size:
            self._answer(416, headers={"Content-Range": f"bytes */{size}"})
            return
        if start and fault == "wrong range":
            start += 1
        headers = {"Content-Length": size - start, "ETag": etag}
        if start:
            headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
        if fault == "no length":
            del headers["Content-Length"]
        if fault == "encoded":
            headers["Content-Encoding"] = "gzip"
        end = start + size // 8 if fault in ("cut", "stall") else size
        self._answer(206 if start else 200, content[start:end], headers)
        if fault == "stall":
            self.server.released.wait()

    def _answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
