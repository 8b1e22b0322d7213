import pytest

from moodwire.models.errors import MoodwireError
from moodwire.stream.files import BadRow, FileOptions, LabelOptions, read_labelled

NEG, NEU, POS = "negative", "neutral", "positive"


@pytest.fixture
def labels(tmp_path):
    def read(content, file_options=FileOptions(), **options):
        (tmp_path / "posts").write_text(content, "utf-8")
        rows = read_labelled(tmp_path / "posts", file_options, LabelOptions(**options))
        return [row.line if isinstance(row, BadRow) else row.label for row in rows]

    return read


def table(*values):
    return "text,label\n" + "".join(f"hi,{value}\n" for value in values)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (table("NEGATIVE", " Neu", "Very positive", ""), [NEG, NEU, POS, None]),
        (table(1, 0, "-1.0"), [POS, NEU, NEG]),
        (table(-2, -1, 0, 2), [NEG, NEG, NEU, POS]),
        (table(0, 0, 2, 4), [NEG, NEG, NEU, POS]),
        ('"0","7","Mon Apr 06 22:19:45 PDT 2009","NO_QUERY","ann","oh no"\n', [NEG]),
        ("tweet_id,sentiment,tweet\n7,0,oh no\n8,1,oh yes\n", [NEG, POS]),
        ('{"text": "hi", "Sentiment": "pos"}\n{"limit": {}}\n{"text": "hi"}\n', [POS, None]),
    ],
)
def test_words_and_clear_numbers_need_no_option(labels, content, expected):
    assert labels(content) == expected


@pytest.mark.parametrize("values", [(0, 1), (0, 1, 2), (1, 2, 3, 4, 5), (-1, 0, 1, 2), (0.2, 0.9)])
def test_ambiguous_numbers_are_asked_for(labels, values):
    with pytest.raises(MoodwireError, match=r"ambiguous.*--labels="):
        labels(table(*values))


def test_a_late_number_can_make_a_scheme_ambiguous(labels):
    with pytest.raises(MoodwireError, match="ambiguous"):
        labels(table(*[0, 4] * 500, 3))


def test_a_row_with_a_bad_date_still_counts_towards_the_scheme(labels):
    content = "text,label,date\na,-1,\nb,0,\nc,1,03/07/2019\n"
    assert labels(content, FileOptions(time_field="date")) == [NEG, NEU, 4]


def test_given_meanings_are_used_and_other_labels_are_bad_rows(labels):
    found = labels(table(0, "1.0", "Joy", 7, "spam"), labels="0=neutral,1=NEG,joy=positive")
    assert found == [NEU, NEG, POS, 5, 6]


def test_the_label_column_can_be_named(labels):
    assert labels("text,label,mood\nhi,pos,neg\n", label_field="mood") == [NEG]
    with pytest.raises(MoodwireError, match="no column named 'mood'"):
        labels(table("pos"), label_field="mood")


def test_a_malformed_option_is_explained(labels):
    with pytest.raises(MoodwireError, match="takes pairs"):
        labels(table(0), labels="0:negative")


@pytest.mark.parametrize("date", ["03/07/2019", "43649.44", "soon"])
def test_a_date_that_is_not_needed_costs_no_row(tmp_path, date):
    path = tmp_path / "rows.csv"
    path.write_text(f"date,text,label\n{date},great day,positive\n")
    assert [(row.post.text, row.label) for row in read_labelled(path)] == [
        ("great day", "positive")
    ]
