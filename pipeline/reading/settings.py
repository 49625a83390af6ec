"""Reads JSON and YAML as inert data, and flattens it into parameters."""

import json
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec

from pipeline import limits
from pipeline.errors import BadFile
from pipeline.reading.layout import Folder, ReadSettings
from pipeline.reading.source import Source, decode
from pipeline.records import Track
from pipeline.regexes import Regex

MAX_VALUE_CHARACTERS = 2000
# Every name under a key repeats it, so a mapping under a longer one is kept as text.
_LONGEST_PREFIX = 300
TOO_DEEP = f"it nests deeper than {limits.MAX_NESTING} levels, which is the limit; add it to `exclude`"
_TOO_LARGE = "it expands to more than {:,} {}, which is the limit; add it to `exclude`"
# Half a surrogate pair, which is group 1, cannot be stored as UTF-8.
_ESCAPE = Regex(r"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))", re.I)
_SECRET = Regex(r"(^|[._-])((hub|hf|auth|access|api)[_-]?(token|key)|password|secret(_\w+)?)$", re.I)


def without_lone_surrogates(json_text: str) -> str:
    return _ESCAPE.sub(lambda found: "\ufffd" if found[1] else found[0], json_text)


def load_json(data: bytes | str) -> Any:
    """Accepts the bare NaN and Infinity that Python writes. Raises ValueError on anything else."""
    try:
        try:
            return msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeError):
            text = decode(data) if isinstance(data, bytes) else data
            return json.loads(without_lone_surrogates(text))
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


@cache
def _yaml_loader() -> Any:
    import yaml

    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            """A pickled object as a key cannot be hashed, so it is named by its place."""
            for place, (key, value) in enumerate(node.value if isinstance(node, yaml.MappingNode) else ()):
                if isinstance(key, yaml.CollectionNode):
                    node.value[place] = yaml.ScalarNode("tag:yaml.org,2002:str", f"key_{place}"), value
            return super().construct_mapping(node, deep)

    def inert(loader: Any, _: str, node: Any) -> Any:
        if isinstance(node, yaml.MappingNode):
            return loader.construct_mapping(node, deep=True)
        if isinstance(node, yaml.SequenceNode):
            return loader.construct_sequence(node, deep=True)
        return f"{node.tag.removeprefix('tag:yaml.org,2002:')} {node.value}".strip()

    def as_written(loader: Any, node: Any) -> Any:
        return {"true": True, "false": False}.get(node.value.lower(), node.value)

    def ordered_dict(loader: Any, node: Any) -> Any:
        found = inert(loader, "", node)
        return dict(*found) if isinstance(found, list) else found

    Loader.add_multi_constructor("", inert)
    Loader.add_constructor("tag:yaml.org,2002:python/object/apply:collections.OrderedDict", ordered_dict)
    # YAML 1.1 would turn `off` and `no` into booleans, and dates into objects.
    for tag in ("bool", "timestamp", "binary", "value"):
        Loader.add_constructor(f"tag:yaml.org,2002:{tag}", as_written)
    Loader.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
    )
    return Loader


def _check_yaml_size(text: str) -> None:
    """Counts nodes and characters as if aliases were written out, before anything is built."""
    import yaml

    n_nodes = n_characters = 0
    sizes, opened = dict[str | None, tuple[int, int]](), list[tuple[str | None, int, int]]()
    for event in yaml.parse(text, _yaml_loader()):
        size = (1, 0)
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, n_nodes, n_characters))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, nodes_before, characters_before = opened.pop()
            sizes[anchor] = n_nodes - nodes_before, n_characters - characters_before
        elif isinstance(event, yaml.ScalarEvent):
            size = sizes[event.anchor] = 1, len(event.value) + len(event.tag or "")
        elif isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor, size)
        n_nodes, n_characters = n_nodes + size[0], n_characters + size[1]
        if len(opened) > limits.MAX_NESTING:
            raise BadFile(TOO_DEEP)
        if n_nodes > limits.MAX_YAML_NODES:
            raise BadFile(_TOO_LARGE.format(limits.MAX_YAML_NODES, "YAML nodes"))
        if n_characters > limits.MAX_YAML_CHARACTERS:
            raise BadFile(_TOO_LARGE.format(limits.MAX_YAML_CHARACTERS, "characters"))


def load_yaml(text: str) -> Any:
    """Tags are kept as text; nothing is imported or called."""
    import yaml

    try:
        _check_yaml_size(text)
        return yaml.load(text, _yaml_loader())
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise BadFile(f"it is not valid YAML{place}; repair or restore it") from None


def yaml_mapping(source: Source) -> dict[Any, Any]:
    """Empty if the file holds anything else."""
    mapping = load_yaml(decode(source.whole(limits.MAX_SETTINGS_BYTES)))
    return mapping if isinstance(mapping, dict) else {}


def flatten(settings: Mapping[Any, Any], prefix: str = "") -> dict[str, str]:
    """Dotted names to text. Private names and credentials are left out."""
    params = {}
    for key, value in settings.items():
        name = f"{prefix}{key}"
        if str(key).startswith("_") or _SECRET.search(name):
            continue
        if (
            isinstance(value, Mapping)
            and name.count(".") < limits.MAX_NESTING
            and len(name) < _LONGEST_PREFIX
        ):
            params.update(flatten(value, f"{name}."))
        else:
            params[name] = _as_text(value)[:MAX_VALUE_CHARACTERS]
    return params


def _as_text(value: Any) -> str:
    try:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=_plain)
    except (TypeError, ValueError, RecursionError):
        return f"<{type(value).__name__}>"


def _plain(value: Any) -> Any:
    return sorted(map(str, value)) if isinstance(value, set) else str(value)


def load_settings(folder: Folder, name: str) -> dict[Any, Any]:
    """The mapping in a JSON or YAML file; empty if there is no such file."""
    if name not in folder.files:
        return {}
    try:
        text = folder.read_text(name)
        settings = load_json(text) if name.endswith(".json") else load_yaml(text)
    except (BadFile, ValueError, OSError) as error:
        raise BadSettings(f"{folder.path}/{name}", str(error)) from None
    return settings if isinstance(settings, dict) else {}


class BadSettings(BadFile):
    """A settings file cannot be read. The run loads without it."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason


def settings_if_readable(folder: Folder, name: str) -> dict[Any, Any]:
    """Empty if the file is damaged, for callers that leave it to another to report that."""
    try:
        return load_settings(folder, name)
    except BadSettings:
        return {}


def settings_files(*names: str) -> ReadSettings:
    """Takes a run's parameters from these files in its directory. Later ones win."""

    def read(folder: Folder, track: Track) -> None:
        for name in names:
            track.params.update(flatten(load_settings(folder, name)))

    return read
