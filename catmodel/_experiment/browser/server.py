"""Starting the server, and its routes: the page, the player, the media and three messages."""

import asyncio
import gc
import html
import itertools
import json
import re
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import uvicorn
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from catmodel._errors import InputError
from catmodel._experiment.browser.enrolment import ID_PARAMETERS, OWN, PILOT, make_private_folder
from catmodel._experiment.browser.materials import check_for_browsers, differences_online
from catmodel._experiment.browser.messages import Greeting, Opening, RefusedError, Upload
from catmodel._experiment.browser.researcher import Order, ResearcherPage
from catmodel._experiment.browser.study import OnlineStudy, Pilots
from catmodel._experiment.designs.drawings import Json
from catmodel._experiment.designs.loading import load_design
from catmodel._experiment.designs.online import Online
from catmodel._experiment.designs.presentation import fill
from catmodel._experiment.designs.spec import Design
from catmodel._experiment.sessions.attendance import private_folder
from catmodel._experiment.sessions.folder import cannot_use, mixture_warnings
from catmodel._experiment.sessions.record import records_in

# Longer than the guide's proxy keeps an idle connection, so that it never uses a closed one.
_KEEP_ALIVE_SECONDS = 75
_WAITING_CONNECTIONS, _SECONDS_TO_STOP = 4096, 5
# With Python's own 700, the collector keeps going through the trials that people have been sent.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_M = TypeVar("_M", bound=Greeting)
_D = TypeVar("_D", bound=BaseModel)
# It calls a function with the arguments that follow it.
_Threads = Callable[..., Awaitable[Any]]
_PLAYER = Path(__file__).parent / "player"
_TYPES = {".js": "text/javascript", ".css": "text/css"}
_POLICY = "Content-Security-Policy"
_HEADERS = {
    # The page can run no script but ours, and reach no other site.
    _POLICY: "default-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
    "Cache-Control": "no-store",
}
# The name of a medium comes from its content.
_KEPT = _HEADERS | {"Cache-Control": "private, max-age=2592000, immutable"}
_SECONDS_BETWEEN_TIDYING = 60
_BODY_BYTES, _BODY_SECONDS = 65_536, 10
# Safari deletes what a page stored after a week without a visit, but not a server's cookie. This
# one has the latest few tokens, since people share computers. No browser keeps any for longer.
_COOKIE, _TOKENS_IN_COOKIE, _COOKIE_SECONDS = "catmodel", 20, 400 * 24 * 3600


@dataclass(frozen=True)
class Server:
    design: Design
    study: OnlineStudy
    pilots: Pilots
    researcher: ResearcherPage
    listener: socket.socket

    @property
    def address(self) -> str:
        host, port = self.listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/"

    def links(self) -> Iterator[str]:
        admitted = self.design.online.admitted
        if self.study.cap == 0:
            yield f"The study at {self.address} is closed to new participants."
        elif OWN in admitted:
            yield f"Try it: {self.address}?participant={_free_number(self.study):03}"
        else:
            query = f"participant=pilot-{_free_number(self.pilots)}&{PILOT}={self.pilots.secret}"
            yield f"Try it: {self.address}?{query}"
            folder = self.pilots.folder.path
            yield f"Keep that link secret. Its sessions are pilots, and go in {folder}."
            parameters = " or ".join(ID_PARAMETERS[platform] for platform in admitted)
            yield f"Participants are let in only if their link has {parameters}."
        yield f"Watch it, at this secret link: {self.address}{self.researcher.secret}"

    def warnings(self) -> Iterator[str]:
        yield from self.design.notes
        yield from differences_online(self.design)
        folder, people = self.study.folder, self.study.enrolment.people.values()
        stranded = {
            it.participant for it in records_in(folder.path) if folder.changes_that_strand(it)
        }
        yield from mixture_warnings(
            list(stranded),
            [each.participant for each in people if each.is_simulated],
            " They are unfinished, and cannot continue.",
        )

    def run(self) -> None:
        """Serve until Ctrl-C or SIGTERM."""
        config = uvicorn.Config(
            _study_app(self),
            access_log=False,  # it would hold addresses and platforms' IDs
            log_level="warning",
            server_header=False,
            ws="none",
            backlog=_WAITING_CONNECTIONS,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SECONDS_TO_STOP,
        )
        gc.freeze()  # or each full collection would stall every request, to go through pandas
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        uvicorn.Server(config).run([self.listener])


@contextmanager
def open_server(
    source: str | Path, data: Path, *, host: str, port: int, seed: int = 0, cap: int | None = None
) -> Iterator[Server]:
    design = load_design(source)
    check_for_browsers(design)
    with ExitStack() as stack:
        listener = stack.enter_context(_listener(host, port))
        try:
            make_private_folder(data)
            stack.enter_context(FileLock(private_folder(data) / ".server.lock", timeout=0))
            study = OnlineStudy(design, data, seed=seed, cap=cap)
            pilots = Pilots(design, data, seed=seed, materials=study.materials)
            researcher = ResearcherPage(study)
        except Timeout:
            raise InputError(
                f"Another server is using {data}. Stop it, or choose another --data-dir."
            ) from None
        except OSError as error:
            raise cannot_use(data, error) from error
        yield Server(design, study, pilots, researcher, listener)


def _free_number(study: OnlineStudy) -> int:
    people = study.enrolment.people
    taken = {person.slot for person in people.values()}
    return next(n for n in itertools.count(1) if n not in taken and str(n) not in people)


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_WAITING_CONNECTIONS)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]  # the rest repeats the address
        raise InputError(
            f"Port {port} of {host} cannot be used: {reason}. Choose another --port or --host."
        ) from error
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _threads(most: int) -> _Threads:
    pool = ThreadPoolExecutor(most)
    return lambda *call: asyncio.get_running_loop().run_in_executor(pool, *call)


def _study_app(server: Server) -> Starlette:
    study, pilots = server.study, server.pilots
    page = _page(study, server.design.online)
    # Read once, so that no request ever names a file.
    files = {path.name: path.read_bytes() for path in _PLAYER.iterdir() if path.suffix in _TYPES}
    # Each kind of work has its own threads, so that a crowd's arrival holds up nobody's trials.
    storing, arriving, converting, tidying = _threads(16), _threads(4), _threads(1), _threads(1)

    async def home(request: Request) -> Response:
        study.files.spend(_address(request))
        return Response(page, headers=_HEADERS, media_type="text/html")

    async def player_file(request: Request) -> Response:
        study.files.spend(_address(request))
        name = request.path_params["name"]
        if name not in files:
            raise RefusedError("unknown")
        return Response(files[name], headers=_HEADERS, media_type=_TYPES[Path(name).suffix])

    async def medium(request: Request) -> Response:
        study.files.spend(_address(request))
        make, name = study.materials.media.content, request.path_params["name"]
        if (content := await converting(make, name)) is None:
            raise RefusedError("unknown")
        return Response(content, headers=_KEPT, media_type="application/octet-stream")

    async def read(request: Request, kind: type[_M]) -> tuple[OnlineStudy, _M, str]:
        """Give the study that is meant, the message and its token."""
        study.messages.spend(_address(request))
        message = await _content(request, kind)
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        return pilots if pilots.are_meant_by(message.link) else study, message, token

    async def results(request: Request) -> Response:
        meant, message, token = await read(request, Upload)
        return _reply(await storing(meant.receive, message, token))

    async def opening(request: Request) -> Response:
        meant, message, token = await read(request, Opening)
        return _reply(await arriving(meant.open, message, token, _address(request)))

    async def greeting(request: Request) -> Response:
        meant, message, offered = await read(request, Greeting)
        kept = re.findall("[0-9a-f]{64}", request.cookies.get(_COOKIE, ""))[:_TOKENS_IN_COOKIE]
        reply = await arriving(meant.greet, message, [offered, *kept])
        response = _reply(reply)
        response.set_cookie(
            _COOKIE,
            ".".join([*dict.fromkeys([reply["token"], *kept])][:_TOKENS_IN_COOKIE]),
            _COOKIE_SECONDS,
            path=None,  # the browser takes this request's folder, wherever a proxy has put it
            secure=request.headers.get("origin", "").startswith("https:"),
            httponly=True,
            samesite="strict",
        )
        return response

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        def tidy() -> None:
            study.tidy()
            pilots.tidy()

        async def keep_tidy() -> None:
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_TIDYING)
                await tidying(tidy)

        task = asyncio.create_task(keep_tidy())
        yield
        task.cancel()
        await tidying(tidy)

    routes = [
        Route("/api/results", results, methods=["POST"]),
        Route("/api/greeting", greeting, methods=["POST"]),
        Route("/api/opening", opening, methods=["POST"]),
        Route("/", home),
        Route("/player/{name}", player_file),
        Route("/media/{name}", medium),
        _secret_route(server.researcher),
    ]
    # A wrong secret must look like any other unknown path, whatever the method.
    handlers: dict[Any, Any] = {RefusedError: _refusal, 404: _refusal, 405: _refusal}
    app = Starlette(routes=routes, exception_handlers=handlers, lifespan=lifespan)
    app.router.redirect_slashes = False
    return app


def _secret_route(page: ResearcherPage) -> Route:
    reading, ordering, nonce = _threads(1), _threads(1), secrets.token_hex(16)
    # Its script and style are in the page, so that nothing of it has another address.
    policy = f"{_HEADERS[_POLICY]}; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'"

    async def endpoint(request: Request) -> Response:
        if not page.is_opened_by(request.path_params["secret"]):
            raise RefusedError("unknown")
        if request.method == "POST":
            order = await _content(request, Order)
            return _reply(await ordering(page.carry_out, order))
        content = await reading(page.html, nonce)
        return Response(content, headers=_HEADERS | {_POLICY: policy}, media_type="text/html")

    return Route("/{secret}", endpoint, methods=["GET", "POST"])


def _reply(content: Json, status: int = 200) -> Response:
    return Response(to_json(content), status, _HEADERS, "application/json")


async def _refusal(_: Request, error: Exception) -> Response:
    refusal = error if isinstance(error, RefusedError) else RefusedError("unknown")
    return _reply(refusal.content, refusal.status)


def _address(request: Request) -> str:
    """Behind a proxy on this computer, uvicorn has put the participant's here."""
    return request.client.host if request.client else ""


async def _content(request: Request, kind: type[_D]) -> _D:
    if int(request.headers.get("content-length", 0)) > _BODY_BYTES:
        raise RefusedError("too_large")
    body = b""
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                if len(body := body + chunk) > _BODY_BYTES:
                    raise RefusedError("too_large")
        return kind.model_validate_json(body)
    except (TimeoutError, ClientDisconnect):
        raise RefusedError("too_slow") from None
    except ValidationError:
        raise RefusedError("invalid") from None


def _page(study: OnlineStudy, online: Online) -> str:
    parts = {
        "language": online.language,
        "title": html.escape(online.text.title),
        "loading": html.escape(online.text.loading),
        "unsupported": html.escape(online.text.unsupported),
        "study": json.dumps(study.materials.of_study()).replace("<", "\\u003c"),
    }
    return fill((_PLAYER / "index.html").read_text(encoding="utf-8"), parts)
