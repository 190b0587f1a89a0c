"""Loopback stand-ins for X, Mastodon and Jetstream, which share a simulated clock and misbehave to order."""

import json
import random
import threading
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from socioscope.connectors.live import Pace

START = 1_800_000_000
TOKEN = "a-secret-token"


def stamp(time):
    return datetime.fromtimestamp(time, UTC).isoformat().replace("+00:00", "Z")


def text(number):
    return f"post {number} has a fever\u2028🤒"


def encode(value):
    return json.dumps(value, ensure_ascii=False).encode()


class World:
    """Post number n is written at START + n.

    `script` says how each coming connection goes: an HTTP status with its headers, or a number of posts
    and an ending, which is "close", "cut" (within a message), "error" (in band), "stall" or "deletes".
    """

    def __init__(self, script=(), outage=0, seed=1):
        self.now = START
        self.script = deque(script)
        self.outage = outage  # up to this many seconds pass before a connection is accepted
        self.random = random.Random(seed)
        self.connections = []  # (time, query)
        self.settled = threading.Event()  # the reader has seen its new connection
        self.over = threading.Event()  # the script has run out
        self.pace = Pace(0.01, lambda: self.now, self._wait)

    def _wait(self, _stop, seconds):
        self.now += seconds

    def connect(self, query):
        self.connections.append((self.now, query))
        self.settled.clear()
        if not self.script:
            self.over.set()
            return 0, "idle"
        return self.script.popleft()

    def follow(self, source, position=None, until=None):
        """Read until the script is over and the source has reached the present, or `until(batch)`."""
        stop, batches = threading.Event(), []
        for batch in source.read(position, stop):
            batches.append(batch)
            assert len(batches) < 50_000, batch.progress
            if batch.progress.caught_up:
                self.settled.set()
            if until(batch) if until else self._finished(batch.progress):
                stop.set()
        return batches

    def _finished(self, progress):
        return self.over.is_set() and progress.caught_up and progress.position["heard"] >= int(self.now)


def random_script(endings, connections=100, seed=1):
    chance = random.Random(seed)
    script = []
    for _ in range(connections):
        if chance.random() < 0.1:
            script.append((chance.choice([429, 500, 503]), {}))
        script.append((chance.randrange(60), chance.choice(endings)))
    return script


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.close_connection = True
        url = urlsplit(self.path)
        with suppress(ConnectionError):
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                self.answer({"title": "Unauthorized"}, 401)
            else:
                self.server.route(self, url.path, dict(parse_qsl(url.query)))

    do_POST = do_GET

    def answer(self, value, status=200, headers=()):
        body = encode(value)
        self.begin(status, {**dict(headers), "Content-Length": len(body)})
        self.wfile.write(body)

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def chunks(self, data):
        """Split anywhere, even within a character."""
        cut = self.server.world.random.randrange(len(data))
        self.wfile.write(
            b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in (data[:cut], data[cut:]) if part)
        )

    def left(self, seconds):
        self.connection.settimeout(seconds)
        try:
            return not self.connection.recv(1)
        except TimeoutError:
            return False

    def log_message(self, *_):
        pass


class _HttpService(ThreadingHTTPServer):
    def __init__(self, world):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.world = world
        self.host = f"127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def stream(self, handler, query):
        world = self.world
        count, ending = world.connect(query)
        if isinstance(ending, dict):
            return handler.answer({}, count, ending)
        world.now += world.random.randint(0, world.outage)
        live = int(world.now) - START + 1
        handler.begin(200, {"Transfer-Encoding": "chunked"})
        for number in range(max(live - 60 * int(query.get("backfill_minutes", 0)), 1), live):
            handler.chunks(self.post(number))
        handler.chunks(self.keep_alive)
        while not world.settled.wait(0.01):
            handler.chunks(self.keep_alive)
        for number in range(live, live + count):
            world.now = START + number
            handler.chunks(self.post(number))
        if ending == "cut":
            world.now += 1
            return handler.chunks(self.post(live + count)[:70])
        if ending == "close":
            return handler.wfile.write(b"0\r\n\r\n")
        if ending == "error":
            handler.chunks(self.error)
        while not handler.left(0.002):
            if ending in ("idle", "deletes"):
                handler.chunks(self.keep_alive if ending == "idle" else self.delete(1))
        return None


class X(_HttpService):
    keep_alive = b"\r\n"
    error = b'{"errors":[{"title":"operational-disconnect","disconnect_type":"OperationalDisconnect"}]}\r\n'

    def __init__(self, world, rules=()):
        super().__init__(world)
        self.rules = list(rules)
        self.changes = 0
        self.matching = lambda _number: None

    def post(self, number):
        data = {"id": str(10**18 + number), "text": text(number), "author_id": str(number % 97)}
        line = {
            "data": data | {"created_at": stamp(START + number)},
            "includes": {"users": [{"id": data["author_id"], "location": "Austin, TX"}]},
        }
        return (
            encode(line | ({"matching_rules": rules} if (rules := self.matching(number)) else {})) + b"\r\n"
        )

    def route(self, handler, path, query):
        if path in ("/2/tweets/search/stream", "/2/tweets/sample/stream"):
            return self.stream(handler, query)
        assert path == "/2/tweets/search/stream/rules"
        if handler.command == "GET":
            return handler.answer({"data": self.rules} if self.rules else {"meta": {"result_count": 0}})
        change = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        self.changes += 1
        if any("bogus:" in rule["value"] for rule in change.get("add", ())):
            return handler.answer({"errors": [{"title": "UnprocessableEntity"}]})
        self.rules = [
            rule for rule in self.rules if rule["id"] not in change.get("delete", {}).get("ids", ())
        ]
        self.rules += [rule | {"id": f"{self.changes}-{n}"} for n, rule in enumerate(change.get("add", ()))]
        return handler.answer({"meta": {}})


class Mastodon(_HttpService):
    keep_alive = b":thump\n"

    def __init__(self, world, pages=True, feeds="public"):
        super().__init__(world)
        self.pages = pages
        self.feeds = feeds

    def status(self, number):
        account = {"acct": f"user{number % 97}"}
        times = {"id": str(number), "created_at": stamp(START + number)}
        return times | {"content": f"<p>{text(number)}</p>", "account": account}

    def post(self, number):
        return b"event: update\ndata: " + encode(self.status(number)) + b"\n\n"

    def delete(self, number):
        return b"event: delete\ndata: %d\n\n" % number

    def route(self, handler, path, query):
        if path == "/api/v2/instance":
            access = {"live_feeds": {"local": self.feeds, "remote": self.feeds}}
            urls = {"streaming": f"ws://{self.host}"}
            return handler.answer({"configuration": {"urls": urls, "timelines_access": access}})
        if path == "/api/v1/streaming/public":
            return self.stream(handler, query)
        if not self.pages:
            return handler.answer({"error": "This action is not allowed"}, 403)
        numbers = range(int(query.get("min_id", 0)) + 1, int(self.world.now) - START + 1)
        limit = int(query["limit"])
        page = numbers[:limit] if "min_id" in query else numbers[-limit:]
        return handler.answer([self.status(number) for number in reversed(page)])


class Jetstream:
    """Retains the posts from `floor` to the present, numbered from its own `base`."""

    def __init__(self, world, base=0, floor=1):
        self.world, self.base, self.floor = world, base, floor
        self.served = 0
        self._server = serve(self._stream, "127.0.0.1", 0, process_request=self._admit, close_timeout=0.1)
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def event(self, number, operation="create"):
        payload = {
            "$type": "network.bsky.jetstream.subscribeEvents#commit",
            "seq": self.base + number,
            "did": f"did:plc:user{number % 97}",
            "time": stamp(START + number),
            "operation": operation,
            "collection": "app.bsky.feed.post",
            "rkey": str(number),
        }
        record = {"record": {"text": text(number), "langs": ["en"]}} if operation == "create" else {}
        return encode({"$type": "message", "payload": payload | record}).decode()

    def _admit(self, socket, request):
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query))
        assert url.path == "/xrpc/network.bsky.jetstream.subscribeEvents"
        assert query["collections"] == "app.bsky.feed.post"
        cursor = int(query["cursor"])
        if cursor < self.base + self.floor:
            return socket.respond(400, '{"error":"CursorTooOld"}')
        socket.first = -(-cursor // 10**6) - START if cursor >= 10**15 else cursor - self.base
        socket.count, socket.ending = self.world.connect(query)
        return socket.respond(socket.count, "") if isinstance(socket.ending, dict) else None

    def _stream(self, socket):
        self.served += 1
        present = int(self.world.now) - START
        with suppress(ConnectionClosed):
            if socket.first < self.floor:
                info = {"$type": "network.bsky.jetstream.subscribeEvents#info", "name": "OutdatedCursor"}
                socket.send(json.dumps({"$type": "message", "payload": info}))
            # A cursor in the future goes live without a word.
            numbers = range(min(max(socket.first, self.floor), present), present + 1)
            for number in numbers if socket.ending == "idle" else numbers[: socket.count]:
                event = self.event(number)
                socket.send([event[:50], event[50:]])
            if socket.ending == "error":
                socket.send('{"$type":"error","error":"ConsumerTooSlow"}')
            if socket.ending == "cut":
                socket.socket.sendall(b'\x81\x7e\x01\x00{"$type":')
                socket.close_socket()
            elif socket.ending != "close":
                socket.recv()
