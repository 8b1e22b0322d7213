import json
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from moodwire.stream.payloads import Fields, PayloadReader
from moodwire.stream.posts import Deletion, Place, Post
from moodwire.stream.regions import Locator

CASES = [
    json.loads(line) for line in Path(__file__).with_name("cases.jsonl").open(encoding="utf-8")
]
TIME = datetime(2019, 7, 3, 10, 30, tzinfo=UTC)
ISO = "2019-07-03T10:30:00.000Z"


def read(payload, **fields):
    """Small and large records take different paths, which must agree."""
    reader, raw = PayloadReader(Fields(**fields)), json.dumps(payload).encode()
    items = list(reader.read(raw))
    assert list(reader.read(raw + b" " * 1000)) == items
    return items


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_each_case_gives_the_posts_that_it_expects(case):
    posts = [item for item in read(case["payload"]) if not isinstance(item, Deletion)]
    for post, expected in zip(posts, case["expect"], strict=True):
        region = Locator().locate(post)
        found = msgspec.to_builtins(post)
        found |= {"country": region and region.country, "state": region and region.state}
        assert {key: found[key] for key in expected} == expected


def test_a_v1_repost_has_the_originals_whole_text_and_the_reposters_profile():
    original = {
        "id_str": "1",
        "text": "tea &amp; ca…",
        "extended_tweet": {"full_text": "tea &amp; cake &lt;3 &amp;lt;"},
        "user": {"id": 8, "location": "Oslo"},
    }
    tweet = {
        "id_str": "2",
        "created_at": "Wed Jul 03 10:30:00 +0000 2019",
        "text": "RT @a: tea…",
        "lang": "en",
        "user": {"id": 9, "location": "Lima"},
        "retweeted_status": original,
    }
    assert read(tweet) == [Post("tea & cake <3 &lt;", "2", TIME, "en", True, "9", profile="Lima")]


def test_a_quote_is_an_original_with_its_own_text():
    v1 = {"id_str": "2", "text": "no", "user": {}, "quoted_status": {"id_str": "1", "text": "yes"}}
    v2 = {
        "data": {"id": "2", "text": "no", "referenced_tweets": [{"type": "quoted", "id": "1"}]},
        "includes": {"tweets": [{"id": "1", "text": "yes"}]},
    }
    assert read(v1) == read(v2) == [Post("no", "2")]


@pytest.mark.parametrize("word", ["tweet", "post"])
def test_a_v2_repost_reads_the_same_in_a_stream_a_page_and_flattened(word):
    original = {"id": "1", "text": "a long…", f"note_{word}": {"text": "a long one"}}
    user, reference = {"id": "9", "location": "Lima"}, {"type": "retweeted", "id": "1"}
    place = {"id": "p", "country_code": "PE", "geo": {"bbox": [-78, -13, -76, -11]}}
    tweet = {
        "id": "2",
        "created_at": ISO,
        "text": "RT @a: a lo…",
        "author_id": "9",
        "geo": {"place_id": "p"},
        f"referenced_{word}s": [reference],
    }
    includes = {f"{word}s": [original], "users": [user], "places": [place]}
    flattened = tweet | {
        "author": user,
        "geo": {"place_id": "p"} | place,
        f"referenced_{word}s": [reference | original],
    }
    where = Place("PE", box=(-78, -13, -76, -11))
    expected = [Post("a long one", "2", TIME, None, True, "9", None, where, "Lima")]
    assert read({"data": tweet, "includes": includes}) == expected
    assert read({"data": [tweet], "includes": includes, "meta": {}}) == expected
    assert read(flattened) == expected


def test_a_v2_repost_without_its_original_loses_only_the_prefix():
    assert read({"data": {"id": "2", "text": "RT @a: so good"}}) == [
        Post("so good", "2", repost=True)
    ]


def test_a_v1_search_page_and_a_list_hold_several_posts():
    tweets = [{"id_str": "1", "text": "a", "user": {}}, {"id_str": "2", "text": "b", "user": {}}]
    assert read({"statuses": tweets}) == read(tweets) == [Post("a", "1"), Post("b", "2")]


def test_a_broken_post_in_a_page_fails_alone():
    page = [{"id": "1", "text": "a"}, {"id": "2", "text": 5}, {}, {"id": "4", "text": "d"}]
    first, fault, last = read({"data": page})
    assert (first.id, fault.cause, last.id) == ("1", "wrong_type", "4")


def commit(operation, collection="app.bsky.feed.post", **record):
    change = {"operation": operation, "collection": collection, "rkey": "3k", "record": record}
    return {"did": "did:plc:a", "time_us": 1562149800000000, "kind": "commit", "commit": change}


@pytest.mark.parametrize(
    ("payload", "deleted"),
    [
        ({"delete": {"status": {"id": 1146367123456789123}}}, "1146367123456789123"),
        ({"data": {"delete": {"tweet": {"id": "7"}, "event_at": ISO}}}, "7"),
        ({"id": "7", "action": "delete", "reason": "protected"}, "7"),
        ({"stream": ["public"], "event": "delete", "payload": "7"}, "7"),
        (commit("delete"), "at://did:plc:a/app.bsky.feed.post/3k"),
    ],
)
def test_each_platforms_deletion_names_its_post(payload, deleted):
    assert read(payload) == [Deletion(deleted)]


@pytest.mark.parametrize(
    "payload",
    [
        {"disconnect": {"code": 4}},
        {"scrub_geo": {"user_id": 1}},
        {"status_withheld": {"id": 1}},
        {"delete": {"favorite": {"tweet_id": 1}}},
        {"meta": {"result_count": 0}},
        {"errors": [{"title": "operational-disconnect"}]},
        {"data": {"user_protect": {"user": {"id": "1"}}}},
        {"id": "7", "action": "delete", "reason": "scrub_geo"},
        {"event": "status.update", "payload": '{"id": "1", "content": "edited"}'},
        {"event": "filters_changed", "stream": ["user"]},
        {"did": "did:plc:a", "kind": "account", "account": {"active": True}},
        commit("create", "app.bsky.feed.like"),
        commit("delete", "app.bsky.graph.follow"),
        commit("update", text="edited"),
    ],
)
def test_notices_and_edits_are_ignored(payload):
    assert read(payload) == []


@pytest.mark.parametrize("raw", [None, b"", b"\r\n"])
def test_tombstones_and_keep_alives_are_ignored(raw):
    assert PayloadReader().read(raw) == ()


def test_a_bluesky_post_with_a_made_up_time_takes_the_relays():
    (post,) = read(commit("create", text="hi", createdAt="soon"))
    assert (post.id, post.time) == ("at://did:plc:a/app.bsky.feed.post/3k", TIME)


def test_mastodon_html_becomes_the_text_that_a_reader_sees():
    content = (
        '<p><a href="https://a.example/@b" class="mention">@<span>b</span></a> 1 &lt;b&gt; 2<br />'
        'it&#39;s <a href="x">#<span>Good</span></a></p><p><a href="y"><span class="invisible">'
        "https://</span><span>a.example/x</span></a></p>"
    )
    status = {"id": "1", "account": {"id": "9"}, "content": content}
    assert read(status)[0].text == "@b 1 <b> 2\nit's #Good\n\nhttps://a.example/x"


def test_a_mastodon_boost_in_an_event_is_a_repost():
    original = {"id": "1", "content": "<p>hi</p>", "language": "en"}
    boost = {
        "id": "2",
        "created_at": ISO,
        "account": {"id": "9"},
        "content": "",
        "reblog": original,
    }
    assert read({"event": "update", "payload": json.dumps(boost)}) == [
        Post("hi", "2", TIME, "en", True, "9")
    ]


def test_common_names_are_found_in_any_style():
    record = {
        "Tweet ID": 1146367123456789123,
        "createdAt": "2019-07-03 10:30:00",
        "CONTENT": "a &amp; b",
        "Language": "en",
        "user": "ann",
        "user_location": "Lima",
        "Lat": "48,86",
        "lng": 2.35,
    }
    assert read(record) == [
        Post(
            *("a &amp; b", "1146367123456789123", TIME, "en"),
            author="ann",
            point=(2.35, 48.86),
            profile="Lima",
        )
    ]


@pytest.mark.parametrize(
    ("extra", "field", "value"),
    [
        ({"lonlat": [2.35, 48.86]}, "point", (2.35, 48.86)),
        ({"latlon": "48.86, 2.35"}, "point", (2.35, 48.86)),
        ({"lat": "NA", "lon": ""}, "point", None),
        ({"country": "fr"}, "place", Place("FR", "country")),
        ({"country": "NA"}, "place", None),
        ({"date": "2019-07-03", "time": "10:30"}, "time", TIME),
        ({"id": 12.0}, "id", "12"),
        ({"id": 10**30}, "id", "1" + "0" * 30),
        ({"is_retweet": "TRUE"}, "repost", True),
        ({"text": "RT @ann: so good"}, "repost", True),
        ({"user": {"name": "ann"}, "timestamp": 1562149800}, "time", TIME),
        ({"user": {"location": "Lima"}, "timestamp": 1562149800}, "profile", "Lima"),
        ({"data": {"a": 1}, "event": "x", "action": "delete", "id": 1}, "text", "hi"),
    ],
)
def test_a_flat_records_side_fields_are_read(extra, field, value):
    (post,) = read({"text": "hi"} | extra)
    assert getattr(post, field) == value


def test_named_fields_win_and_may_be_nested():
    record = {"text": "wrong", "doc": {"words": "right"}, "key": "k", "time": "soon"}
    found = read(record, text_field="doc.words", id_field="Key", time_field="")
    assert found == [Post("right", "k")]


def test_platform_records_are_still_recognized_beside_named_fields():
    assert read({"data": {"id": "1", "text": "hi"}}, text_field="words") == [Post("hi", "1")]
