"""A kind of line: a shape with the meaning that its place in the log gives it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from pipeline.formats.text.field import Field
from pipeline.formats.text.labels import text_between
from pipeline.formats.text.loggers import body_start
from pipeline.formats.text.shapes import Shape


@dataclass(eq=False)
class Kind:
    shape: Shape
    values: list[Field]
    counters: list[Field]
    opens: str = ""
    within: str = ""
    table: str = ""
    """The table that it is a row of."""
    expression: str = ""
    """Set where it is not the shape's own."""
    takes: list[str] = field(default_factory=list)
    """The counters that it takes from other lines."""
    at: dict[str, Field] = field(default_factory=dict)
    """Those of its own counters that give its position, by role."""
    is_whole_epoch: bool = False
    """It is a finished bar with its validation, in a log that names no epoch."""

    @cached_property
    def places(self) -> list[int]:
        return list(self.shape.lines)

    @cached_property
    def words(self) -> str:
        return text_between(self.shape, body_start(self.shape), len(self.shape.text))

    @cached_property
    def is_bar(self) -> bool:
        has_pace = any(pace in self.shape.text for pace in ("s/step", "s/sample", "s/epoch", "it/s", "s/it"))
        has_count = any(counter.total is not None for counter in self.counters)
        return any(token.kind == "bar" for token in self.shape.tokens) or (
            has_pace and has_count and self._opens_with_count
        )

    @property
    def _opens_with_count(self) -> bool:
        return self.counters[0].at == 0

    @property
    def measures(self) -> list[Field]:
        return [value for value in self.values if value.is_measure]

    @property
    def is_evaluation(self) -> bool:
        return bool(self.measures) and all(value.split in ("valid", "test") for value in self.measures)

    @property
    def is_training(self) -> bool:
        return bool(self.measures) and not self.is_evaluation

    def counter(self, *roles: str) -> Field | None:
        return next((counter for counter in self.counters if counter.role in roles), None)

    def by_place(self, number: Field) -> dict[int, float]:
        return dict(zip(self.places, self.shape.numbers(number.at), strict=True))

    def part(self, places: list[int], within: str) -> "Kind":
        """Those of its lines that stand in one section."""
        shape = Shape(
            self.shape.text, self.shape.tokens, {place: self.shape.lines[place] for place in places}
        )
        values, counters = ([replace(f) for f in fields] for fields in (self.values, self.counters))
        return Kind(shape, values, counters, within=within)


def in_order(kinds: list[Kind]) -> list[tuple[int, Kind]]:
    return sorted(((place, kind) for kind in kinds for place in kind.places), key=lambda line: line[0])
