import os
from collections.abc import Sequence
from typing import Any, Generic, TypeVar, final

from . import Nats, Options, Status

_T = TypeVar("_T")

class PromptdError(Exception):
    code: str
    status: int

class NotFound(PromptdError): ...
class Unavailable(PromptdError): ...

@final
class Rendered:
    """The fields of the answer to `POST /v1/render`, and where they are from."""

    revision: int | None
    stale: bool
    name: str | None
    version: int | None
    label: str | None
    receipt: str | None
    system: str
    messages: list[dict[str, Any]]
    model: str | None
    model_id: str | None
    model_driver: str | None
    model_usable: bool
    params: dict[str, Any]
    tools: list[dict[str, Any]]
    tool_names: dict[str, str]
    settings: dict[str, Any]
    config: Any
    unresolved: list[str]
    blocks: list[str] | None
    request: dict[str, Any] | None
    state: Any
    questions: dict[str, Any]
    budget: dict[str, Any] | None
    explanation: list[dict[str, Any]] | None
    def to_dict(self) -> dict[str, Any]: ...

@final
class Prompt:
    """One of an application's prompts, with the Jinja text to use when the registry's cannot be.

    `ref_env` and `override_env` name environment variables, which are read now. `model`, `max_tokens` and
    `temperature` apply where the version gives none. A version's model applies only on one of the `drivers`.
    """

    def __new__(
        cls,
        ref: str,
        packaged: str,
        *,
        ref_env: str | None = None,
        override_env: str | None = None,
        model: str | None = None,
        drivers: Sequence[str] = (),
        max_tokens: int | None = None,
        temperature: float | None = None,
    ) -> Prompt: ...

@final
class Pending(Generic[_T]):
    def wait(self) -> _T | Pending[_T]: ...

@final
class Pin:
    revision: int | None

@final
class Core:
    def __new__(
        cls,
        name: str,
        url: str | None,
        token: str | None,
        ca_file: str | os.PathLike[str] | None,
        cache: str | os.PathLike[str] | bool,
        timeout: float,
        nats: Nats | None,
    ) -> Core: ...
    def turn(self) -> Pin: ...
    def render(
        self, pin: Pin | None, reference: str, variables: dict[str, Any] | None, options: Options
    ) -> Rendered | Pending[Rendered]: ...
    def ask(
        self,
        pin: Pin | None,
        prompt: Prompt,
        variables: dict[str, Any] | None,
        options: Options,
        models: tuple[str | None, str | None],
    ) -> tuple[Rendered, dict[str, Any]] | Pending[tuple[Rendered, dict[str, Any]]]: ...
    def reached(self, revision: int, timeout: float) -> Pending[None] | None: ...
    def status(self) -> Status: ...
    def close(self) -> Pending[None] | None: ...
