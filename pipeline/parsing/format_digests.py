"""Which code reads each format, so that an upgrade reads again only the files that it can affect."""

from collections.abc import Mapping

from pipeline.config import PatternFormat
from pipeline.formats import patterns, registry
from pipeline.parsing import read_file
from pipeline.reading.format import Format
from pipeline.state.digests import code_digest, digest, modules_in, with_imports


class FormatDigests:
    def __init__(self, formats: Mapping[str, Format], configured: tuple[PatternFormat, ...]) -> None:
        self._configured, declaring = configured, registry.declaring_modules()

        def code_of(*modules: str) -> set[str]:
            return with_imports(*modules, apart_from=patterns.__name__)

        shared = code_of(read_file.__name__) | modules_in("pipeline.parsing")
        # Trackers get the frameworks' conventions from the registry, which no import shows.
        conventions = code_of(*(declaring[f.name] for f in formats.values() if f.convention))
        self._own: dict[str | None, str] = {None: code_digest(shared)}
        for name, module in declaring.items():
            own = code_of(*declaring.values()) if formats[name].uses_other_formats else code_of(module)
            self._own[name] = code_digest(shared | own | (conventions if registry.__name__ in own else set()))
        self._installed = digest(list(self._own.items()))
        for pattern in configured:
            self._own[pattern.name] = digest(code_digest(shared | code_of(patterns.__name__)), pattern)
        self._layouts = {f.framework: self._own[f.name] for f in formats.values() if f.layout}

    def reader(self, format_name: str | None) -> str:
        """A change has this format's files read again."""
        return self._own.get(format_name, "unknown")

    def recognisers(self, path: str) -> str:
        """A change has the file's start looked at again, since another format may now claim it."""
        rivals = [self._own[p.name] for p in self._configured if patterns.applies_to(p, path)]
        return digest(self._installed, rivals) if rivals else self._installed

    def layout(self, framework: str) -> str:
        """Empty for the generic layout, which validation imports."""
        return self._layouts.get(framework, "")
