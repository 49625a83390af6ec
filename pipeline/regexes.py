"""Regular expressions that cost nothing until they are used. A refresh uses few of the hundreds here."""

import re
from collections.abc import Callable, Iterator
from typing import Any, AnyStr, Generic, Protocol


class _Search(Protocol[AnyStr]):
    def __call__(self, string: AnyStr, pos: int = ..., endpos: int = ...) -> re.Match[AnyStr] | None: ...


class Regex(Generic[AnyStr]):
    """Has the methods of `re.compile(pattern, flags)`, but is no `re.Pattern`."""

    def __init__(self, pattern: AnyStr, flags: int = 0) -> None:
        self.pattern: AnyStr = pattern
        self._flags = flags

    search: _Search[AnyStr]
    match: _Search[AnyStr]
    fullmatch: _Search[AnyStr]
    finditer: Callable[..., Iterator[re.Match[AnyStr]]]
    findall: Callable[..., list[Any]]
    split: Callable[..., list[AnyStr]]
    sub: Callable[..., AnyStr]
    subn: Callable[..., tuple[AnyStr, int]]

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        setattr(self, name, method := getattr(re.compile(self.pattern, self._flags), name))
        return method


Pattern = re.Pattern[str] | Regex[str]
