"""Serves a directory as the bucket `lake` on loopback, with 20 ms latency, and counts its traffic.

It answers only what a query asks: listings, HEAD and GET. A real server would take one of the two
cores from the engine being timed.
"""

import asyncio
import bisect
import mmap
import multiprocessing
import socket
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

DELAY_SECONDS = 0.020
PAGE_SIZE = 1000


class SlowS3:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        files = (file for file in directory.rglob("*") if file.is_file())
        self.sizes = {f"t/{file.relative_to(directory)}": file.stat().st_size for file in files}
        self.keys = sorted(self.sizes)
        self.socket = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.address = f"127.0.0.1:{self.socket.getsockname()[1]}"
        #: A catalog file's setting for this server.
        self.setting = (
            f"storage: {{aws_endpoint: 'http://{self.address}', aws_skip_signature: true}}"
        )
        context = multiprocessing.get_context("fork")
        self.requests = context.Value("q", 0)
        self.sent_bytes = context.Value("q", 0)
        self.process = context.Process(target=lambda: asyncio.run(self.serve()))

    def __enter__(self) -> "SlowS3":
        self.process.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.socket.close()

    async def serve(self) -> None:
        server = await asyncio.start_server(self.handle_connection, sock=self.socket, backlog=1024)
        await server.serve_forever()

    async def handle_connection(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        try:
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().splitlines()
                due = asyncio.get_running_loop().time() + DELAY_SECONDS
                self.requests.value += 1
                method, target, _ = first.split()
                headers = dict(line.lower().split(": ", 1) for line in lines if ": " in line)
                status, extra, body = self.create_response(target, headers.get("range"))
                await asyncio.sleep(due - asyncio.get_running_loop().time())
                head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\n{extra}\r\n"
                writer.write(head.encode())
                if method != "HEAD":
                    self.sent_bytes.value += len(body)
                    writer.write(body)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    def create_response(
        self, target: str, byte_range: str | None
    ) -> tuple[str, str, bytes | memoryview]:
        url = urlsplit(target)
        key = unquote(url.path).removeprefix("/lake").lstrip("/")
        if not key:
            return "200 OK", "", self.list_objects(dict(parse_qsl(url.query))).encode()
        if key not in self.sizes:
            return "404 Not Found", "", b"<Error><Code>NoSuchKey</Code></Error>"
        with (self.directory / key.removeprefix("t/")).open("rb") as file:
            body = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        extra = 'ETag: "1"\r\nLast-Modified: Mon, 01 Jan 2024 00:00:00 GMT\r\n'
        if not byte_range:
            return "200 OK", extra, body
        low, high = byte_range.removeprefix("bytes=").split("-")
        start = int(low) if low else max(0, len(body) - int(high))
        end = min(int(high) + 1, len(body)) if low and high else len(body)
        extra += f"Content-Range: bytes {start}-{end - 1}/{len(body)}\r\n"
        return "206 Partial Content", extra, body[start:end]

    def list_objects(self, query: dict[str, str]) -> str:
        prefix = query.get("prefix", "")
        after = query.get("continuation-token") or query.get("start-after", "")
        index = max(bisect.bisect_left(self.keys, prefix), bisect.bisect_right(self.keys, after))
        entries: list[str] = []
        while index < len(self.keys) and (key := self.keys[index]).startswith(prefix):
            if len(entries) == min(PAGE_SIZE, int(query.get("max-keys", PAGE_SIZE))):
                token = f"<NextContinuationToken>{self.keys[index - 1]}</NextContinuationToken>"
                return format_page(entries, f"<IsTruncated>true</IsTruncated>{token}")
            slash = key.find("/", len(prefix)) if "delimiter" in query else -1
            if slash >= 0:
                common_prefix = key[: slash + 1]
                entries.append(f"<CommonPrefixes><Prefix>{common_prefix}</Prefix></CommonPrefixes>")
                index = bisect.bisect_left(self.keys, key[:slash] + "0")
            else:
                entries.append(
                    f'<Contents><Key>{key}</Key><Size>{self.sizes[key]}</Size><ETag>"1"</ETag>'
                    "<LastModified>2024-01-01T00:00:00.000Z</LastModified></Contents>"
                )
                index += 1
        return format_page(entries, "<IsTruncated>false</IsTruncated>")


def format_page(entries: list[str], ending: str) -> str:
    return (
        '<?xml version="1.0" encoding="UTF-8"?><ListBucketResult><Name>lake</Name>'
        f"<KeyCount>{len(entries)}</KeyCount>{ending}{''.join(entries)}</ListBucketResult>"
    )
