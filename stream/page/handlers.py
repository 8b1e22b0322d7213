"""The page's routes. Every one is a GET."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from aiohttp import web

from moodwire.models.bundle import Bundle
from moodwire.models.errors import MoodwireError
from moodwire.models.store import Store
from moodwire.stream.page.view import Choice, view
from moodwire.stream.totals.reader import Totals

STATIC = Path(__file__).with_name("static")
# Even if a post's text reached the page as markup, it could run nothing and fetch nothing.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

_Query = TypeVar("_Query")


class _Sentence(msgspec.Struct):
    text: Annotated[str, msgspec.Meta(max_length=500)]


def routes(totals: Totals, store: Store, bundle: Callable[[], Bundle]) -> list[web.RouteDef]:
    """`bundle` gives the one that is serving."""
    files = {path.name: path for path in STATIC.iterdir()}

    async def file(request: web.Request) -> web.StreamResponse:
        if path := files.get(request.match_info.get("name", "index.html")):
            return web.FileResponse(path, headers=_HEADERS)
        raise web.HTTPNotFound

    async def mood(request: web.Request) -> web.Response:
        return _json(await view(totals, _query(request, Choice)))

    async def models(_: web.Request) -> web.Response:
        return _json(await asyncio.to_thread(_models, store, bundle()))

    async def attempt(request: web.Request) -> web.Response:
        text = _query(request, _Sentence).text
        return _json(await asyncio.to_thread(_explained, bundle(), text))

    return [
        web.get("/", file),
        web.get("/page/view", mood),
        web.get("/page/models", models),
        web.get("/page/try", attempt),
        web.get("/page/{name}", file),
    ]


def _models(store: Store, serving: Bundle) -> object:
    try:
        stored, changes, refit = store.history(), store.changes(), store.last_refit()
    except MoodwireError:
        raise web.HTTPServiceUnavailable(text="The model store cannot be read.") from None
    if serving.version not in [manifest.version for manifest in stored]:
        stored.append(serving.manifest)
    history = [
        {
            "version": manifest.version,
            "created": manifest.created,
            "posts": manifest.posts,
            "reason": manifest.gate and manifest.gate.get("reason"),
            "serving": manifest.version == serving.version,
        }
        for manifest in stored
    ]
    return {"history": history, "changes": changes, "refit": refit}


def _explained(bundle: Bundle, text: str) -> object:
    return {"sentiment": bundle.score([text])[0], "explanation": bundle.explain(text)}


def _query(request: web.Request, kind: type[_Query]) -> _Query:
    try:
        return msgspec.convert(dict(request.query), kind, strict=False)
    except msgspec.ValidationError as error:
        raise web.HTTPBadRequest(text=str(error)) from None


def _json(value: object) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, content_type="application/json", headers=_HEADERS)
