"""Each live source, against a local server that replays events and misbehaves."""

import gzip
import itertools
import json
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from moodwire.cli.sources import links, live
from moodwire.cli.sources.live import Live
from moodwire.cli.sources.record import Position
from moodwire.models.errors import MoodwireError
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.posts import Deletion, Post

TOKEN = "t0ken-of-the-user"
STALL = 1.5
EPOCH_US = 1_750_000_000_000_000


def skeet(n):
    record = {
        "$type": "app.bsky.feed.post",
        "text": f"post {n}",
        "createdAt": "2025-06-15T12:00:00Z",
    }
    commit = {"rev": f"r{n}", "rkey": f"k{n}", "operation": "create", "record": record}
    commit["collection"] = "app.bsky.feed.post"
    event = {"did": "did:plc:ada", "time_us": EPOCH_US + n * 10**6, "kind": "commit"}
    return json.dumps(event | {"commit": commit})


def toot(n):
    status = {"id": str(n), "content": f"<p>post {n}</p>", "account": {"id": "7"}}
    return f"event: update\ndata: {json.dumps(status)}\n\n".encode()


def tweet(n):
    return json.dumps({"data": {"id": str(n), "text": f"post {n}"}}).encode() + b"\r\n"


def texts(raws):
    items = (item for raw in raws for item in PayloadReader().read(raw))
    return [getattr(item, "text", item) for item in items]


def take(source, count):
    deadline = time.monotonic() + 60
    records = itertools.takewhile(lambda _: time.monotonic() < deadline, source)
    taken = list(itertools.islice((raw for some in records for raw in some.raws), count))
    source.close()
    return taken


@pytest.fixture
def running():
    with ExitStack() as stack:

        def run(server):
            stack.enter_context(server)
            threading.Thread(target=server.serve_forever, daemon=True).start()
            stack.callback(server.shutdown)
            return f"127.0.0.1:{server.socket.getsockname()[1]}"

        yield run


@pytest.fixture
def jetstream(running):
    """Each connection plays a turn: a status, or events up to a number and a way to end."""

    def start(*turns, events=None):
        script, queries = list(turns), []

        def answer(link, request):
            queries.append(parse_qs(urlsplit(request.path).query))
            if isinstance(script[0], int):
                refusal = link.respond(script.pop(0), "no")
                refusal.headers["Retry-After"] = "0"
                return refusal
            return None

        def play(link):
            last, ending = script.pop(0) if script[1:] else script[0]
            cursor = int(queries[-1].get("cursor", [0])[0])
            with suppress(ConnectionClosed):
                for event in events[:last] if events else map(skeet, range(last)):
                    if json.loads(event)["time_us"] >= cursor:
                        link.send(event)
                if ending == "garbage":
                    link.send("{not json")
                elif ending == "cut":
                    link.close_socket()
                elif ending == "stall":
                    link.recv()

        return f"ws://{running(serve(play, '127.0.0.1', 0, process_request=answer))}/s", queries

    return start


@pytest.fixture
def http(running):
    """Each request for a stream plays a turn: a status, or chunks, among them "cut" or "stall"."""

    def start(*turns, instance=None):
        script, requests = list(turns), []

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def log_message(self, *_):
                pass

            def do_GET(self):
                self.close_connection = True
                if self.path == "/api/v2/instance":
                    turn = [json.dumps(instance).encode()] if instance else 404
                else:
                    requests.append((urlsplit(self.path), self.headers["Authorization"]))
                    turn = script.pop(0) if script else ["stall"]
                self.send_response(turn if isinstance(turn, int) else 200)
                self.send_header("Retry-After", "0")
                self.send_header("Transfer-Encoding", "chunked")
                self.end_headers()
                for chunk in [b""] if isinstance(turn, int) else [*turn, b""]:
                    if chunk == "stall":
                        with suppress(OSError):
                            self.rfile.read(1)
                    if isinstance(chunk, str):
                        return
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

        return f"http://{running(ThreadingHTTPServer(('127.0.0.1', 0), Handler))}", requests

    return start


@pytest.fixture
def recorded(request):
    """The lines of a captured stream if `--data` is given, and else invented ones."""

    def lines(name, invent):
        if data := request.config.getoption("--data"):
            return gzip.decompress((data / "raw" / f"{name}.jsonl.gz").read_bytes()).splitlines()
        return [invent(n).strip() for n in range(150)]

    return lines


@pytest.mark.parametrize("platform", ["bluesky", "mastodon", "x"])
def test_a_replay_that_breaks_and_overlaps_gives_each_post_once(
    platform, recorded, jetstream, http
):
    if platform == "bluesky":
        lines = recorded("bluesky-jetstream", lambda n: skeet(n).encode())
        events = [line.decode() for line in lines]
        url, _ = jetstream((90, "cut"), 503, (len(lines), "close"), events=events)
        source = live.bluesky(Live(bluesky_url=url, stall=STALL), Position())
    else:
        if platform == "mastodon":
            lines = recorded("mastodon-statuses-2023", lambda n: toot(n).split(b"data:")[1])
            chunks = [b"event: update\ndata: %s\n\n" % line for line in lines]
        else:
            lines = recorded("v2-stream-australia", tweet)
            chunks = [line + b"\r\n" for line in lines]
        url, _ = http([*chunks[:90], chunks[90][:30], "cut"], 503, chunks[70:])
        settings = Live(
            mastodon_url=url, mastodon_token=TOKEN, x_url=url, x_token=TOKEN, stall=STALL
        )
        source = getattr(live, platform)(settings)

    def posts(raws):
        return [
            item for raw in raws for item in PayloadReader().read(raw) if isinstance(item, Post)
        ]

    expected = {post.id for post in posts(lines)}
    deadline, found = time.monotonic() + 30, []
    for record in source:
        found += [post.id for post in posts(record.raws)]
        if len(found) >= len(expected) or time.monotonic() > deadline:
            break
    source.close()
    assert sorted(found) == sorted(expected)


def test_bluesky_rewinds_its_cursor_and_drops_the_overlap(jetstream, caplog):
    url, queries = jetstream((10, "close"), 503, (20, "stall"), (30, "garbage"))
    raws = take(live.bluesky(Live(bluesky_url=url, stall=STALL), Position()), 31)
    *posts, broken = texts(raws)
    assert posts == [f"post {n}" for n in range(30)]
    assert broken.cause == "invalid_json"
    assert queries[0] == {"wantedCollections": ["app.bsky.feed.post"]}
    assert queries[1]["cursor"] == [str(EPOCH_US + (9 - 5) * 10**6)]
    assert "HTTP 503" in caplog.text
    assert "went silent" in caplog.text


def test_bluesky_goes_on_after_a_killed_feed_with_nothing_lost_or_doubled(
    jetstream, moodwire, workspace, read_topic, eventually
):
    for last in (15, 40):
        url, queries = jetstream((last - 5, "cut"), (last, "stall"))
        feed = moodwire.start("feed", "bluesky", "--bluesky-url", url)
        eventually(lambda last=last: len(read_topic(workspace.topic("raw"))) >= last)
        feed.process.kill()
    assert queries[0]["cursor"] == [str(EPOCH_US + (14 - 5) * 10**6)]
    assert sorted(texts(read_topic(workspace.topic("raw")))) == sorted(
        f"post {n}" for n in range(40)
    )


def test_mastodon_streams_from_the_host_that_the_server_names(http, caplog):
    delete, edit = b"event: delete\ndata: 1\n\n", toot(2).replace(b"update", b"status.update")
    streaming, requests = http(
        [b":)\n", toot(1)[:30], toot(1)[30:], b":thump\n", toot(2), toot(3)[:40], "cut"],
        [toot(2), edit, toot(3), "stall"],
        [delete],
    )
    urls = {"streaming": streaming.replace("http", "ws")}
    home, _ = http(instance={"configuration": {"urls": urls}})
    settings = Live(mastodon_url=home, mastodon_token=TOKEN, mastodon_tag="#tea", stall=STALL)
    assert texts(take(live.mastodon(settings), 4)) == ["post 1", "post 2", "post 3", Deletion("1")]
    url, authorization = requests[0]
    assert (url.path, url.query) == ("/api/v1/streaming/hashtag", "tag=tea")
    assert authorization == f"Bearer {TOKEN}"
    assert "went silent" in caplog.text
    assert TOKEN not in caplog.text


def test_x_backfills_after_a_break_and_drops_the_overlap(http):
    notice = b'{"errors": [{"title": "operational-disconnect"}]}\r\n'
    url, requests = http(
        [tweet(1), b"\r\n", tweet(2), notice], 429, [tweet(2) + tweet(3), tweet(4)[:9], "cut"],
        [tweet(3), tweet(4)],
    )  # fmt: skip
    settings = Live(x_url=url, x_token=TOKEN, x_backfill=True, stall=STALL)
    assert texts(take(live.x(settings), 5)) == [f"post {n}" for n in (1, 2, 3, 4)]
    first, *later = (parse_qs(url.query) for url, _ in requests)
    assert "backfill_minutes" not in first
    assert "geo.place_id" in first["expansions"][0]
    assert [query["backfill_minutes"] for query in later] == [["1"]] * 3


def test_a_refused_token_ends_the_feed_with_one_line(http, moodwire):
    url, requests = http(401)
    done = moodwire.run("feed", "x", "--x-url", url, MOODWIRE_X_TOKEN=TOKEN)
    [line] = done.stderr.splitlines()
    assert (done.returncode, len(requests)) == (1, 1)
    assert "X answered HTTP 401. Check MOODWIRE_X_TOKEN" in line
    assert TOKEN not in line


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("x", Live(), "needs a token"),
        ("x", Live(x_token="two\nlines"), "needs a token, on one line"),
        ("mastodon", Live(mastodon_token=TOKEN), "--mastodon-url must be a URL"),
        ("mastodon", Live(mastodon_token=TOKEN, mastodon_url="http://a.invalid"), "in the clear"),
        ("bluesky", Live(bluesky_url="a.invalid"), "starts with wss://"),
    ],
)
def test_settings_are_checked_before_any_connection(source, settings, message):
    with pytest.raises(MoodwireError, match=message):
        settings.check(source)


def test_pauses_double_up_to_a_cap_that_depends_on_the_fault():
    def pauses(refusal):
        return [links.pause(failures, refusal) for failures in (1, 2, 3, 5000)]

    assert pauses(None) == [0.25, 0.5, 1, 16]
    assert pauses(links.Refused(503)) == [5, 10, 20, 320]
    assert pauses(links.Refused(429)) == [60, 120, 240, 900]
    assert pauses(links.Refused(429, "7")) == [7, 7, 7, 16]
