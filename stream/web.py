"""The worker's web server: health, metrics, totals and the live page. It changes no state."""

import asyncio
import ipaddress
import logging
import os
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import generate_latest
from redis import RedisError

from moodwire.models.errors import MoodwireError
from moodwire.stream.metrics import Metrics
from moodwire.stream.posts import language_code
from moodwire.stream.settings import WorkerSettings
from moodwire.stream.totals.gauges import Gauges
from moodwire.stream.totals.layout import Span, Total, level_of, region_named
from moodwire.stream.totals.reader import Totals, select
from moodwire.stream.totals.table import csv_header, csv_rows, row

log = logging.getLogger(__name__)


class Query(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    span: Span = "hour"
    region: str | None = None
    lang: str | None = None
    watch: str | None = None
    since: str | None = None
    until: str | None = None


@dataclass(frozen=True, kw_only=True)
class Endpoints:
    """`trouble` says why the worker is not healthy, or gives None."""

    workspace: str
    totals: Totals
    metrics: Metrics
    trouble: Callable[[], str | None]

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/health", self._health),
            web.get("/metrics", self._metrics),
            web.get("/totals", self._json),
            web.get("/totals.csv", self._csv),
        ]

    async def _health(self, request: web.Request) -> web.Response:
        trouble = self.trouble()
        return web.json_response({"status": trouble or "ok"}, status=503 if trouble else 200)

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        pieces = [generate_latest(self.metrics.registry)]
        # The operations metrics matter most when Redis is down.
        with suppress(RedisError, TimeoutError):
            async with asyncio.timeout(5):
                pieces += await self._gauges.text()
        response = await _begin(request, "text/plain; version=0.0.4")
        for piece in pieces:
            await response.write(piece)
        await response.write_eof()
        return response

    @cached_property
    def _gauges(self) -> Gauges:
        return Gauges(self.totals, self.workspace)

    async def _json(self, request: web.Request) -> web.StreamResponse:
        pages = self._export(request)
        whole_from = await self.totals.whole_from()
        lost = datetime.fromtimestamp(whole_from, UTC) if whole_from > 0 else None
        response = await _begin(request, "application/json")
        await response.write(b'{"incomplete_before":%s,"totals":[' % msgspec.json.encode(lost))
        comma = b""
        async for totals in pages:
            if totals:
                await response.write(comma + msgspec.json.encode(list(map(row, totals)))[1:-1])
                comma = b","
        await response.write_eof(b"]}")
        return response

    async def _csv(self, request: web.Request) -> web.StreamResponse:
        pages = self._export(request)
        # Once the answer has begun, it is too late to say that Redis is down.
        await self.totals.whole_from()
        response = await _begin(request, "text/csv; charset=utf-8")
        await response.write(csv_header().encode())
        async for totals in pages:
            await response.write(csv_rows(totals).encode())
        await response.write_eof()
        return response

    def _export(self, request: web.Request) -> AsyncIterator[list[Total]]:
        try:
            query = msgspec.convert(dict(request.query), Query)
            since, until = _seconds(query.since, -1e18), _seconds(query.until, 1e18)
        except ValueError as error:
            raise web.HTTPBadRequest(text=f"{error}. {_USAGE}") from None
        region, lang = region_named(query.region or ""), language_code(query.lang or "")
        if lang and (region or query.watch):
            raise web.HTTPBadRequest(text="Languages are not totalled by region or by watch.")
        if query.watch and level_of(region or None) in ("state", "custom"):
            raise web.HTTPBadRequest(text="Watches are totalled by country, and no finer.")
        return self.totals.export(query.span, select(region, lang, query.watch), since, until)


_USAGE = (
    "The parameters are span (minute, hour or day); region, lang and watch (a name, or * for "
    "each); since and until (such as 2019-07-03 or 2019-07-03T10:30:00Z)."
)


def _seconds(text: str | None, default: float) -> float:
    if not text:
        return default
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


async def _begin(request: web.Request, content_type: str) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": content_type})
    await response.prepare(request)
    return response


def _is_address(host: str | None) -> bool:
    try:
        ipaddress.ip_address(host or "")
    except ValueError:
        return False
    return True


@asynccontextmanager
async def serving(
    settings: WorkerSettings, routes: Iterable[web.AbstractRouteDef]
) -> AsyncIterator[None]:
    names = {
        "localhost",
        *f"{settings.host},{settings.hostnames}".lower().replace(",", " ").split(),
    }

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Any site could otherwise read the posts, by pointing a name of its own at 127.0.0.1.
        host = request.url.host
        if not (_is_address(host) or host in names or request.path == "/health"):
            raise web.HTTPForbidden(text="Ask by IP address, or list this name in --hostnames.")
        try:
            return await handler(request)
        except RedisError:
            raise web.HTTPServiceUnavailable(text="Redis does not answer.") from None

    app = web.Application(middlewares=[guard])
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise MoodwireError(
                f"Cannot listen on {settings.host}:{settings.port}: {cause}. "
                "Choose another --host or --port; port 0 takes any free one."
            ) from None
        host, port = runner.addresses[0][:2]
        log.info("Live page: http://%s:%d/", f"[{host}]" if ":" in host else host, port)
        yield
    finally:
        await runner.cleanup()
