import csv
import gzip
import io
import json
import tracemalloc
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from moodwire.models.errors import MoodwireError
from moodwire.stream.files import FileOptions, read_records
from moodwire.stream.payloads import MAX_RECORD_BYTES, PayloadReader
from moodwire.stream.posts import Post

ROWS = [
    ["id", "created_at", "text"],
    ["1146367123456789123", "2019-07-23T10:30:00Z", 'café, "good"; {x} [y] \\'],
    ["2", "2019-07-24T10:30:00Z", "two\nlines"],
    ["3", "2019-07-25T10:30:00Z", "plain"],
]
OBJECTS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
POSTS = [Post(text, id, datetime.fromisoformat(time)) for id, time, text in ROWS[1:]]
LINES = "".join(json.dumps(each) + "\n" for each in OBJECTS)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def table(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """What a worker with no options makes of a file: a post, or a line and a cause."""
    folder = tmp_path_factory.mktemp("files")

    def read(content, name="posts", **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [
            item if isinstance(item, Post) else (record.line, item.cause)
            for record in read_records(folder / name, FileOptions(**options))
            for item in PayloadReader().read(record.raw)
        ]

    return read


SAVED = {
    "lines.jsonl": LINES,
    "lines in.json": LINES,
    "lines in.txt": LINES,
    "bom, crlf and gaps.jsonl": "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n"),
    "array.json": json.dumps(OBJECTS),
    "indented.json": json.dumps(OBJECTS, indent=2),
    "jq.json": "\n".join(json.dumps(each, indent=2) for each in OBJECTS),
    "clean.csv": table(),
    "tabs.tsv": table(delimiter="\t"),
    "semicolons.csv": "sep=;\n" + table(delimiter=";"),
    "quoted.csv": table(quoting=csv.QUOTE_ALL),
    "bom and crlf.csv": "\ufeff" + table().replace("\n", "\r\n"),
    "old mac.csv": table().replace("\n", "\r"),
    "case.csv": table([[" ID", "Created At", "TEXT "], *ROWS[1:]]),
    "empty rows.csv": table([[], ROWS[0], ["", "", ""], *ROWS[1:], [], ["", "", ""]]),
    "title.csv": table([["Tweets", "", ""], ["Exported on Monday, by Ann"], [], *ROWS]),
    "pandas.csv": table([[n or "", *row] for n, row in enumerate(ROWS)]),
    "trailing comma.csv": table([ROWS[0], *([*row, ""] for row in ROWS[1:])]),
    "total.csv": table([*ROWS, [], ["Total", "", "1,234.5"], ["", "", ""]]),
    "joined.csv": table([*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "dates.csv": table().replace("2019-07-", "July ").replace("T10:30:00Z", " 2019 10:30"),
    "spaces.csv": "id, created_at, text\n\n"
    + table(ROWS[1:], quoting=csv.QUOTE_ALL).replace('","', '", "'),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_saved_another_way_gives_the_same_posts(read, name):
    assert read(SAVED[name], name) == POSTS
    assert read(SAVED[name], "no suffix") == POSTS


@pytest.mark.parametrize("suffix", ["gz", "bz2", "zst", "xz"])
def test_a_packed_file_is_read_whatever_its_name(read, tmp_path, suffix):
    with xopen(tmp_path / f"a.{suffix}", "w", threads=0) as packed:
        packed.write(table())
    content = (tmp_path / f"a.{suffix}").read_bytes()
    assert read(content, f"a.csv.{suffix}") == read(content) == POSTS
    with pytest.raises(MoodwireError, match="cut short"):
        read(content[:-9])


def test_a_packed_file_that_lacks_its_end_gives_all_but_its_last_kilobytes(tmp_path):
    line = b'{"text": "%s"}\n' % (b"a" * 87)
    (path := tmp_path / "cut.jsonl.gz").write_bytes(gzip.compress(line * 600)[:-4])
    records = []
    with pytest.raises(MoodwireError, match="cut short"):
        records.extend(read_records(path))
    assert len(records) >= 600 - 8192 // len(line) - 1


def test_each_line_of_plain_text_is_a_post(read):
    lines = ["Post!", "good, very good", '"no" he said', "[sad] {face}"]
    assert read("\n\n".join(lines)) == [Post(line) for line in lines]


def test_a_table_of_one_column_keeps_its_commas(read):
    assert read('text\ngood, yes\n"bad, no"\n', "a.csv") == [Post("good, yes"), Post("bad, no")]


def test_total_is_a_post_unless_it_heads_a_last_row_of_numbers(read, caplog):
    assert read("text,likes\nTotal,3\nfine,4\nTotal,7\n", "a.csv") == [Post("Total"), Post("fine")]
    assert "row of totals at line 4" in caplog.text
    assert read("text,lang\nTotal,es\n", "a.csv") == [Post("Total", lang="es")]
    assert read("text\nTotal\n", "a.csv") == [Post("Total")]


def test_an_array_of_strings_is_an_array_of_texts(read):
    assert read('["a, b", "c]"]') == [Post("a, b"), Post("c]")]


def test_well_known_tables_need_no_header(read):
    row = '"4","7","Mon Apr 06 22:19:45 PDT 2009","NO_QUERY","ann","so good"\n'
    time = datetime(2009, 4, 7, 5, 19, 45, tzinfo=UTC)
    assert read(row) == [Post("so good", "7", time, author="ann")]
    assert read('7,1,"so good"\n') == [Post("so good", "7")]
    assert read("so good;7\n", columns="text,id") == [Post("so good", "7")]


def test_named_fields_travel_with_the_records(read):
    expected = [Post("hi", time=datetime(2019, 7, 3, tzinfo=UTC))]
    options = {"text_field": "words", "date_order": "day-first"}
    assert read("words,date\nhi,03/07/2019\n", **options) == expected
    assert read('{"words": "hi", "date": "03/07/2019"}\n{"words"', **options) == [
        *expected,
        (2, "invalid_json"),
    ]


def test_columns_that_are_not_read_stay_out_of_the_payload(tmp_path):
    (tmp_path / "a.csv").write_text("text,email\nhi,ann@example.org\n")
    assert [record.raw for record in read_records(tmp_path / "a.csv")] == [b'{"text":"hi"}']


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"2,one,too many", "invalid_row"),
        (b"2", "invalid_row"),
        (b'2,"never closed', "invalid_row"),
        (b'2,"a "b" c"', "invalid_row"),
        (b"2,caf\xe9", "invalid_utf8"),
    ],
)
def test_a_bad_row_names_its_line_and_costs_no_other(read, row, cause):
    found = read(b'id,text\n1,"a\nb"\n' + row + b'\n3,c\n4,"d"\n5,e\n', "a.csv")
    assert found == [Post("a\nb", "1"), (4, cause), Post("c", "3"), Post("d", "4"), Post("e", "5")]


def test_a_quote_in_an_unquoted_tsv_is_text(read):
    found = read('id\ttext\n1\t"so it begins\n2\t"no" he said\n')
    assert found == [Post('"so it begins', "1"), Post('"no" he said', "2")]


def test_a_broken_element_of_an_array_fails_alone(read):
    found = read('[\n{"text": "a"},\n{"text": oops},\n{"text": "c"},\n')
    assert found == [Post("a"), (3, "invalid_json"), Post("c"), (4, "invalid_json")]


def test_a_capture_that_begins_inside_a_record_is_still_json_lines(read):
    assert read('xt": "a"}\n{"text": "b"}\n') == [(1, "invalid_json"), Post("b")]


@pytest.mark.parametrize("start", ['{"text": "a"}\n', "text\na\n"])
def test_a_line_past_the_limit_is_refused_and_the_next_is_read(read, start):
    found = read(start + "x" * (MAX_RECORD_BYTES + 99) + "\n" + start.splitlines()[-1])
    assert found == [Post("a"), (start.count("\n") + 1, "too_large"), Post("a")]


def test_an_array_on_one_line_may_be_longer_than_any_record(read):
    texts = [f'{n} "]}}' + "x" * 9000 for n in range(2000)]
    assert read(json.dumps([{"text": text} for text in texts])) == [Post(text) for text in texts]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (table().encode("utf-16"), {}, "--encoding utf-16"),
        ("a,b\n1,2\n3,4\n", {}, "no column of text among 'a', 'b'"),
        (table(), {"text_field": "words"}, "no column named 'words'"),
        (table(), {"lang_field": "tongue"}, "no column named 'tongue'"),
        ("text,text\na,b\n", {}, "two columns"),
        (table(), {"encoding": "klingon"}, "no text encoding"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, content, options, message):
    with pytest.raises(MoodwireError, match=message):
        read(content, **options)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_can_be_named(read, encoding):
    assert read(table().encode(encoding), encoding=encoding) == POSTS


@pytest.mark.parametrize("name", ["lines.jsonl", "indented.json", "clean.csv"])
def test_memory_does_not_grow_with_the_file(tmp_path, name):
    (tmp_path / name).write_text((SAVED[name].replace("plain", "x" * 10_000) + "\n") * 500, "utf-8")
    tracemalloc.start()
    count = sum(1 for _ in read_records(tmp_path / name))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1500
    assert peak < 1_500_000


@seeded
@given(st.lists(st.text(',;\t"\n\\{}[] aé', max_size=9), max_size=9), st.sampled_from(",;\t"))
def test_any_texts_come_back_as_they_were_written(read, texts, delimiter):
    posts = [Post(text, str(number)) for number, text in enumerate(texts)]
    rows = [["id", "text"], *([post.id, post.text] for post in posts)]
    assert read(table(rows, delimiter=delimiter), "a.csv") == posts
    assert read(json.dumps([{"id": post.id, "text": post.text} for post in posts])) == posts


@seeded
@given(st.sampled_from(sorted(SAVED)), st.integers(0, 200), st.binary(max_size=9))
def test_no_bytes_crash_the_reader(read, name, at, junk):
    content = SAVED[name].encode()
    for damaged in (junk, content[:at] + junk, content[:at] + junk + content[at:]):
        try:
            found = read(damaged, name)
        except MoodwireError as error:
            assert name in str(error)
        else:
            assert all(isinstance(item, Post) or item[0] >= 1 for item in found)
