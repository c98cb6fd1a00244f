"""A folder on loopback as a web server, a model hub and an S3 bucket at once, with faults on request.

/files/PATH is the plain file, s3://bucket/PATH the object, and hf://owner/name@REVISION/PATH the file
REVISION/PATH, where "main" is the top folder.
"""

import hashlib
import hmac
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.sax.saxutils import escape

TOKEN = "hf_sesametoken"
KEY_ID = "SESAMEKEYID"
SECRET = "sesame/secret"


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, root, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.root = root
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self):
        self.requests = []
        self.sent_bytes = 0
        self.latency = 0
        self.page_size = 3
        # The server to which the hub redirects.
        self.mirror = None
        # Gets each request first, and returns True if it has dealt with it.
        self.fault = lambda request: False

    def handle_error(self, request, client_address):
        """Clients hang up on faults."""

    def environment(self):
        return {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": TOKEN,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }

    def round_trips(self):
        """The longest chain of requests in which each began after the one before was answered."""
        count, free = 0, 0
        for began, answered in sorted((span for _, _, span in self.requests), key=lambda span: span[1]):
            if began >= free:
                count, free = count + 1, answered
        return count


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.server.sent_bytes += len(body)
        self.wfile.write(body)
        return True

    def hang_up(self):
        self.close_connection = True
        return True

    def send_file(self, path, status=206, most=1 << 30):
        if not path.is_file():
            return self.answer(404, b"<Error><Code>NoSuchKey</Code></Error>")
        size = path.stat().st_size
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        if first >= size:
            return self.answer(416, Content_Range=f"bytes */{size}")
        with path.open("rb") as file:
            file.seek(first)
            body = file.read(min(last + 1 - first, most))
        span = f"bytes {first}-{first + len(body) - 1}/{size}"
        return self.answer(status, body, Content_Range=span, ETag=f'"{path.stat().st_mtime_ns}"')

    def page_of(self, folder, cursor):
        entries = sorted(each for each in folder.iterdir() if each.exists()) if folder.is_dir() else []
        end = int(cursor) + self.server.page_size
        return entries[int(cursor) : end], end if end < len(entries) else None

    def do_GET(self):
        began = time.monotonic()
        time.sleep(self.server.latency)
        self.server.requests.append((self.path, self.headers, (began, time.monotonic())))
        self.number = len(self.server.requests)
        address = urlsplit(self.path)
        self.query = dict(parse_qsl(address.query, keep_blank_values=True))
        self.parts = [unquote(part) for part in address.path.split("/")[1:]]
        self.file = self.server.root.joinpath(*self.parts[1:])
        if not self.server.fault(self):
            {"files": lambda: self.send_file(self.file), "bucket": self.s3}.get(self.parts[0], self.hub)()

    def hub(self):
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.answer(401, X_Error_Code="GatedRepo")
        verb, revision, *rest = self.parts[4 if self.parts[0] == "api" else 2 :]
        if verb == "revision":
            return self.answer(200, json.dumps({"sha": f"commit-{revision}"}).encode())
        top = self.server.root / revision.removeprefix("commit-").replace("main", "")
        path = top.joinpath(*rest)
        if verb == "resolve" and self.server.mirror:
            name = quote(str(path.relative_to(self.server.root)))
            return self.answer(
                302, Location=f"{self.server.mirror.url}/files/{name}?Signature=sesame{self.number}"
            )
        if verb == "resolve":
            return self.send_file(path)
        if not path.is_dir():
            return self.answer(404, X_Error_Code="EntryNotFound")
        entries, cursor = self.page_of(path, self.query.get("cursor", 0))
        rows = [{"type": "directory", "path": str(each.relative_to(top))} for each in entries]
        for row, each in zip(rows, entries, strict=True):
            if each.is_file():
                row.update(
                    type="file", size=each.stat().st_size, oid=hashlib.sha1(each.read_bytes()).hexdigest()
                )
        link = f'<{self.server.url}{urlsplit(self.path).path}?cursor={cursor}>; rel="next"' if cursor else ""
        return self.answer(200, json.dumps(rows).encode(), Link=link)

    def is_signed(self):
        found = re.search(
            r"=(\w+)/(.*), SignedHeaders=(.*), Signature=(.*)", self.headers["Authorization"] or ""
        )
        if not found:
            return False
        key_id, scope, names, signature = found.groups()
        lines = ["GET", quote("/" + "/".join(self.parts))]
        lines += ["&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(self.query.items()))]
        lines += [f"{name}:{self.headers[name]}" for name in names.split(";")]
        lines += ["", names, self.headers["x-amz-content-sha256"]]
        digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
        key = f"AWS4{SECRET}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{self.headers['x-amz-date']}\n{scope}\n{digest}"]:
            key = hmac.digest(key, part.encode(), "sha256")
        return (key_id, signature) == (KEY_ID, key.hex())

    def s3(self):
        if not self.is_signed():
            return self.answer(
                403, f"<Error><Code>SignatureDoesNotMatch</Code><Id>{KEY_ID}</Id></Error>".encode()
            )
        if "list-type" not in self.query:
            return self.send_file(self.file)
        prefix = self.query["prefix"]
        entries, cursor = self.page_of(
            self.server.root / prefix, self.query.get("continuation-token", "0=")[:-1]
        )
        xml = (
            f"<IsTruncated>true</IsTruncated><NextContinuationToken>{cursor}=</NextContinuationToken>"
            * bool(cursor)
        )
        for each in entries:
            key, status = escape(prefix + each.name), each.stat()
            fields = (
                f"<Key>{key}</Key><Size>{status.st_size}</Size><ETag>&quot;{status.st_mtime_ns}&quot;</ETag>"
            )
            inner = f"<CommonPrefixes><Prefix>{key}/</Prefix></CommonPrefixes>"
            xml += inner if each.is_dir() else f"<Contents>{fields}</Contents>"
        return self.answer(200, f"<ListBucketResult>{xml}</ListBucketResult>".encode())
