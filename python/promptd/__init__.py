"""The promptd client: a local copy of an application's prompts, kept fresh and rendered in process."""

import asyncio
import atexit
import logging
import os
import weakref
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar

from ._native import Core, NotFound, Pending, Pin, Prompt, PromptdError, Rendered, Unavailable

if TYPE_CHECKING:
    from typing import Self

    from typing_extensions import Unpack

__all__ = [
    "Answer",
    "AsyncClient",
    "AsyncTurn",
    "Client",
    "Nats",
    "NotFound",
    "Options",
    "Prompt",
    "PromptdError",
    "Rendered",
    "Scopes",
    "Status",
    "Turn",
    "Unavailable",
]

_T = TypeVar("_T")
_Path = str | os.PathLike[str]
_Variables = dict[str, Any] | None
_log = logging.getLogger("promptd")


class Scopes(TypedDict, total=False):
    project: str
    agent: str
    user: str


class Options(TypedDict, total=False):
    """The fields of `POST /v1/render`. With `at`, `budget` or `explain`, the daemon renders."""

    scopes: Scopes
    context: Literal["chat", "workflow"]
    key: str | None
    strict: bool
    blocks: bool
    format: Literal["anthropic", "openai"]
    workflow_variables: dict[str, Any]
    summary: dict[str, Any] | None
    summariser: str
    budget: int
    explain: bool
    at: int | str


class Status(TypedDict):
    id: str
    history: str | None
    revision: int | None
    stale: bool
    error: str | None
    cache_error: str | None
    held: int


@dataclass(frozen=True)
class Nats:
    """Where to hear of changes, instead of keeping a connection to the daemon open."""

    servers: str
    prefix: str = "promptd"
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    creds: _Path | None = None
    ca: _Path | None = None


@dataclass(frozen=True)
class Answer:
    """The text and the model that the consumer rules chose."""

    rendered: Rendered
    source: Literal["override", "registry", "packaged"]
    model: str | None
    max_tokens: int | None
    temperature: float | None
    warnings: list[str]

    @property
    def system(self) -> str:
        return self.rendered.system

    @property
    def stale(self) -> bool:
        return self.rendered.stale

    @property
    def ref(self) -> str | None:
        """`name@version`, if the source is the registry."""
        return f"{self.rendered.name}@{self.rendered.version}" if self.source == "registry" else None


def _answer(parts: tuple[Rendered, dict[str, Any]]) -> Answer:
    answer = Answer(parts[0], **parts[1])
    for warning in answer.warnings:
        _log.warning("%r", warning)
    return answer


def _wait(step: "_T | Pending[_T]") -> _T:
    while isinstance(step, Pending):
        step = step.wait()
    return step


async def _await(step: "_T | Pending[_T]") -> _T:
    return await asyncio.to_thread(_wait, step) if isinstance(step, Pending) else step


class _Reads:
    _core: Core
    _pin: Pin | None = None

    def render(self, ref: str, variables: _Variables = None, **options: "Unpack[Options]") -> Rendered:
        """Renders the registry's version, or raises `PromptdError`."""
        return _wait(self._core.render(self._pin, ref, variables, options))

    def ask(
        self,
        prompt: Prompt,
        variables: _Variables = None,
        *,
        model: str | None = None,
        conversation_model: str | None = None,
        **options: "Unpack[Options]",
    ) -> Answer:
        """Renders the override or the registry's version, and the packaged template if that fails.

        `model` is one that the user's request names. `conversation_model` is that of the conversation's first answer.
        """
        return _answer(_wait(self._core.ask(self._pin, prompt, variables, options, (model, conversation_model))))


class _AsyncReads:
    _core: Core
    _pin: Pin | None = None

    async def render(self, ref: str, variables: _Variables = None, **options: "Unpack[Options]") -> Rendered:
        """As `Client.render`."""
        return await _await(self._core.render(self._pin, ref, variables, options))

    async def ask(
        self,
        prompt: Prompt,
        variables: _Variables = None,
        *,
        model: str | None = None,
        conversation_model: str | None = None,
        **options: "Unpack[Options]",
    ) -> Answer:
        """As `Client.ask`."""
        return _answer(await _await(self._core.ask(self._pin, prompt, variables, options, (model, conversation_model))))


class _Pinned:
    def __init__(self, client: "_Connected") -> None:
        # A client that nothing holds is closed.
        self._client = client
        self._core: Core = client._core
        self._pin: Pin | None = client._core.turn()

    @property
    def revision(self) -> int | None:
        """`None` until the client has been in touch with the daemon, or has a copy."""
        return self._pin.revision if self._pin else None

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        """A turn holds only memory. The block shows how far it reaches."""


class Turn(_Pinned, _Reads):
    """Reads that are all of one revision, whatever is promoted meanwhile."""


class AsyncTurn(_Pinned, _AsyncReads):
    """As `Turn`. Beginning one never waits, so it takes a plain `with`."""


class _Connected:
    def __init__(
        self,
        name: str,
        *,
        url: str | Sequence[str] | None = None,
        token: str | None = None,
        ca_file: _Path | None = None,
        cache: _Path | bool = True,
        timeout: float = 2.0,
        nats: Nats | None = None,
    ) -> None:
        """Starts to follow the daemon, which need not be up.

        `url` is one address, or those of a cluster's nodes. It, `token`, `ca_file` and the `cache` folder default to
        `PROMPTD_URL`, `PROMPTD_TOKEN`, `PROMPTD_CA_FILE` and `PROMPTD_CACHE`.
        """
        addresses = url if url is None or isinstance(url, str) else ",".join(url)
        self._core: Core = Core(name, addresses, token, ca_file, cache, timeout, nats)
        _open.add(self)
        weakref.finalize(self, _drop, self._core).atexit = False

    def status(self) -> Status:
        return self._core.status()


class Client(_Connected, _Reads):
    """One serves all of a process's threads, and the processes that it forks."""

    def turn(self) -> Turn:
        return Turn(self)

    def reached(self, revision: int, timeout: float = 30.0) -> None:
        """Waits until the copy is current and at `revision` or past it."""
        _wait(self._core.reached(revision, timeout))

    def close(self) -> None:
        """Writes the cache file and withdraws the report. It is also done at exit."""
        _wait(self._core.close())

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Connected, _AsyncReads):
    """As `Client`. It belongs to no event loop, and reading a held prompt does not yield to one."""

    def turn(self) -> AsyncTurn:
        return AsyncTurn(self)

    async def reached(self, revision: int, timeout: float = 30.0) -> None:
        await _await(self._core.reached(revision, timeout))

    async def close(self) -> None:
        await _await(self._core.close())

    async def __aenter__(self) -> "Self":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


_open: "weakref.WeakSet[_Connected]" = weakref.WeakSet()
# A client that was dropped as `main` returned may still be closing at exit.
_dropped: deque[Core] = deque(maxlen=8)


def _drop(core: Core) -> None:
    core.close()
    _dropped.append(core)


@atexit.register
def _close_all() -> None:
    for closing in [core.close() for core in [*_dropped, *(client._core for client in _open)]]:
        _wait(closing)
