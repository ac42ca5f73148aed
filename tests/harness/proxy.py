"""An HTTP proxy before MinIO that can hold, delay or fail chosen requests."""

import http.client
import os
import re
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from harness.storage import S3, Location
from harness.wait import wait_for

# Inside the testbed's cluster, pods must reach it too.
HOST = os.environ.get("NODE_IP", "127.0.0.1")


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class Response:
    status: int
    headers: list[tuple[str, str]]
    body: bytes


Match = Callable[[Request], bool]
Forward = Callable[[Request], Response]


def matching(method: str, path: str = "") -> Match:
    """Both are regular expressions. The path is searched, decoded and with its query."""
    return lambda request: bool(re.fullmatch(method, request.method) and re.search(path, unquote(request.path)))


@dataclass
class Rule:
    """Acts on the requests that match, until it is lifted."""

    match: Match
    act: Callable[["Rule", Request, Forward], Response]
    caught: list[Request] = field(default_factory=list)
    answered: list[int] = field(default_factory=list)
    lifted: threading.Event = field(default_factory=threading.Event)

    def wait_until_caught(self) -> Request:
        return wait_for(lambda: self.caught, "a matching request")[0]

    def lift(self) -> None:
        self.lifted.set()


class Proxy:
    def __init__(self, upstream: str) -> None:
        self.requests: list[tuple[str, str]] = []
        self._upstream = urlsplit(upstream).netloc
        self._rules: list[Rule] = []
        self._server = _Server(self._answer)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    @property
    def endpoint(self) -> str:
        return f"http://{HOST}:{self._server.server_port}"

    def before(self, location: Location) -> Location:
        """The same location, reached through this proxy."""
        assert location.s3
        return replace(location, s3=replace(location.s3, endpoint=self.endpoint))

    def hold(self, match: Match) -> Rule:
        """Held requests reach the store when the rule is lifted, even if their sender has died."""
        return self._wait_then_forward(match, None)

    def delay(self, match: Match, seconds: float) -> Rule:
        return self._wait_then_forward(match, seconds)

    def fail(self, match: Match, status: int = 500, code: str = "InternalError") -> Rule:
        return self._add(Rule(match, lambda *_: _error(status, code)))

    def answer(self, match: Match, response: Response) -> Rule:
        return self._add(Rule(match, lambda *_: response))

    def lose_replies(self, match: Match) -> Rule:
        """The store does as it is asked, and the sender is told that it failed."""

        def act(_rule: Rule, request: Request, forward: Forward) -> Response:
            forward(request)
            return _error(500, "InternalError")

        return self._add(Rule(match, act))

    def ignore_conditions(self, s3: S3) -> Rule:
        """Like a store without conditional writes, stores an object even if its condition failed."""

        def act(_rule: Rule, request: Request, forward: Forward) -> Response:
            response = forward(request)
            if response.status != 412:
                return response
            # The signature covers the condition, so the request cannot just be sent again without it.
            bucket, key = unquote(request.path).lstrip("/").split("/", 1)
            Location(bucket, s3).write(key, request.body)
            return Response(200, [("ETag", '"ignored"')], b"")

        return self._add(Rule(matching("PUT"), act))

    def close(self) -> None:
        for rule in self._rules:
            rule.lift()
        self._server.shutdown()
        self._server.server_close()

    def _wait_then_forward(self, match: Match, seconds: float | None) -> Rule:
        def act(rule: Rule, request: Request, forward: Forward) -> Response:
            rule.lifted.wait(seconds)
            return forward(request)

        return self._add(Rule(match, act))

    def _add(self, rule: Rule) -> Rule:
        self._rules.append(rule)
        return rule

    def _answer(self, request: Request) -> Response:
        self.requests.append((request.method, unquote(request.path)))
        for rule in self._rules:
            if not rule.lifted.is_set() and rule.match(request):
                rule.caught.append(request)
                response = rule.act(rule, request, self._forward)
                rule.answered.append(response.status)
                return response
        return self._forward(request)

    def _forward(self, request: Request) -> Response:
        # The Host header stays the proxy's, since the request's signature covers it.
        with closing(http.client.HTTPConnection(self._upstream)) as store:
            store.request(request.method, request.path, request.body, request.headers)
            reply = store.getresponse()
            return Response(reply.status, reply.getheaders(), reply.read())


def _error(status: int, code: str) -> Response:
    return Response(status, [], f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode())


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, answer: Forward) -> None:
        super().__init__((HOST, 0), _Handler)
        self.answer = answer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):  # tests kill senders
            super().handle()

    def relay(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionResetError
        response = self.server.answer(Request(self.command, self.path, dict(self.headers), body))
        headers = {name.lower(): value for name, value in response.headers}
        headers.pop("transfer-encoding", None)
        if self.command != "HEAD" or "content-length" not in headers:
            headers["content-length"] = str(len(response.body))
        self.send_response_only(response.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
