"""The bundle file: a zip archive of a JSON manifest, safetensors arrays, and their SHA-256."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import msgspec
import safetensors.numpy

from moodwire.models.errors import MoodwireError
from moodwire.models.kernels import Arrays
from moodwire.models.manifest import FORMAT, Manifest

_MANIFEST, _ARRAYS, _CHECKSUM = "manifest.json", "arrays.safetensors", "sha256"


class _Format(msgspec.Struct):
    v: int


def pack(manifest: Manifest, parts: dict[str, Arrays]) -> bytes:
    described = msgspec.json.format(msgspec.json.encode(manifest))
    arrays = safetensors.numpy.save(
        {f"{part}/{name}": array for part in parts for name, array in parts[part].items()}
    )
    file = io.BytesIO()
    # Not compressed: weights shrink by a fifth at best, and inflating them would slow every start.
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), described)
        archive.writestr(zipfile.ZipInfo(_ARRAYS), arrays)
        archive.writestr(zipfile.ZipInfo(_CHECKSUM), _checksum(described, arrays))
    return file.getvalue()


def unpack(data: bytes) -> tuple[Manifest, dict[str, Arrays]]:
    with _opened(io.BytesIO(data)) as archive:
        described = archive.read(_MANIFEST)
        manifest = _decode(described)
        # In pieces, since one long read would hold the GIL and stall a worker's scoring.
        with archive.open(_ARRAYS) as entry:
            arrays = b"".join(iter(lambda: entry.read(1 << 18), b""))
        if archive.read(_CHECKSUM) != _checksum(described, arrays):
            raise zipfile.BadZipFile("its checksum does not match")
    parts: dict[str, Arrays] = {}
    for key, array in safetensors.numpy.load(arrays).items():
        part, name = key.split("/")
        # NumPy asks for huge pages for its own arrays, which makes scattered reads quicker.
        parts.setdefault(part, {})[name] = array.copy()
    return manifest, parts


def read_manifest(file: IO[bytes]) -> Manifest:
    """The manifest alone, without reading or checking the arrays."""
    with _opened(file) as archive:
        return _decode(archive.read(_MANIFEST))


def _checksum(described: bytes, arrays: bytes) -> bytes:
    digest = hashlib.sha256(described)
    digest.update(arrays)
    return digest.hexdigest().encode()


def _decode(described: bytes) -> Manifest:
    found = msgspec.json.decode(described, type=_Format).v
    if found != FORMAT:
        raise MoodwireError(
            f"The bundle has format {found}, and this Moodwire reads format {FORMAT}. Upgrade it."
        )
    return msgspec.json.decode(described, type=Manifest)


@contextmanager
def _opened(file: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    # What zipfile raises depends on which of its headers a damaged byte lands in.
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError) as error:
        raise MoodwireError(f"The file is damaged, or is not a bundle: {error}.") from error
