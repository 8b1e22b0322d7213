"""One reader of users' files, for `feed`, `score`, `evaluate` and `train`."""

from moodwire.stream.files.labelled import BadRow, LabelledPost, labelled_posts, read_labelled
from moodwire.stream.files.labels import LabelOptions
from moodwire.stream.files.options import FileOptions
from moodwire.stream.files.reader import InputFile, read_records
from moodwire.stream.files.record import FileRecord

__all__ = [
    "BadRow",
    "FileOptions",
    "FileRecord",
    "InputFile",
    "LabelOptions",
    "LabelledPost",
    "labelled_posts",
    "read_labelled",
    "read_records",
]
