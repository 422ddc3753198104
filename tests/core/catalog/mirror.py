"""A loopback server that answers as raw.githubusercontent.com does for UD's repositories.

It lists no folders, and its release tags have no eval.log: only `master` has one.
"""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SENTENCE = "1\tΓεια\tγεια\tINTJ\t_\t_\t0\troot\t_\t_\n\n".encode()
CUT_OFF, BROKEN = object(), object()


class _Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path)
        status = 404 if content is None else 500 if content is BROKEN else 200
        body = content if isinstance(content, bytes) else SENTENCE
        body = b"404: Not Found" if status == 404 else body
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) + 99 * (content is CUT_OFF)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Mirror(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Files)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.asked = {}, []

    def publish(self, name, stem, parts, licence="CC BY-SA 4.0", content=SENTENCE):
        readme = (
            "# Summary\n\n=== Machine-readable metadata (DO NOT REMOVE!) ===\n"
            f"License: {licence}\nIncludes text: yes\nContributors: Author, An\n"
        )
        self.files |= {
            f"/{name}/r2.17/README.md": readme.encode(),
            f"/{name}/r2.17/LICENSE.txt": b"The terms.\x1b\n",
            f"/{name}/master/eval.log": f"validate.py {name}/{stem}-ud-test.conllu\n".encode(),
            **{f"/{name}/r2.17/{stem}-ud-{part}.conllu": content for part in parts.split()},
        }


@contextmanager
def serving():
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
