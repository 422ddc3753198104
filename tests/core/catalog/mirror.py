"""A loopback server that answers as raw.githubusercontent.com does for UD's repositories.

It lists no folders, and its release tags have no eval.log: only `master` has one.
"""

import io
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SENTENCE = "1\tΓεια\tγεια\tINTJ\t_\t_\t0\troot\t_\t_\n\n".encode()
ELNER = "/elNER/414b3f9ac3b5d0e087bfeee86c86bb380d7fbd15/dataset/elNER4/IOB2.tar.gz"
CUT_OFF, BROKEN = object(), object()


class _Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if refusals := self.server.refusals.get(self.path):
            status, retry_after = refusals.pop(0)
            self.send_response(status)
            if retry_after:
                self.send_header("Retry-After", retry_after)
            return self.end_headers()
        content = self.server.files.get(self.path)
        status = 404 if content is None else 500 if content is BROKEN else 200
        body = content if isinstance(content, bytes) else SENTENCE
        body = b"404: Not Found" if status == 404 else body
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) + 99 * (content is CUT_OFF)))
        self.end_headers()
        return self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Mirror(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Files)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.asked = {}, []
        self.refusals = {}
        """By path, the status and `Retry-After` of the replies that come before the file."""

    def publish(self, name, stem, parts, licence="CC BY-SA 4.0", content=SENTENCE, release="r2.17"):
        readme = (
            "# Summary\n\n=== Machine-readable metadata (DO NOT REMOVE!) ===\n"
            f"License: {licence}\nIncludes text: yes\nContributors: Author, An\n"
        )
        self.files |= {
            f"/{name}/{release}/README.md": readme.encode(),
            f"/{name}/{release}/LICENSE.txt": b"The terms.\x1b\n",
            f"/{name}/master/eval.log": f"validate.py {name}/{stem}-ud-test.conllu\n".encode(),
            **{f"/{name}/{release}/{stem}-ud-{part}.conllu": content for part in parts.split()},
        }


def iob2(sentences):
    blocks = (zip(each.forms, each.labels("entities"), strict=True) for each in sentences)
    return "\n".join("".join(f"{form} {tag}\n" for form, tag in rows) for rows in blocks).encode()


def archive(files):
    """Give a .tar.gz with these names and contents."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return packed.getvalue()


@contextmanager
def serving():
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
