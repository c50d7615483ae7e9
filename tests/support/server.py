"""A small HTTP server on a loopback port, for what the daemon or the CLI calls."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def serving(answer):
    """Gives its address. `answer(request, body)` gives a status, headers and JSON."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, value = answer(self, self.rfile.read(int(self.headers.get("content-length", 0))))
            body = json.dumps(value).encode()
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                for name, text in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, text)
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
