"""One number of a shape, with what it is taken to be."""

from dataclasses import dataclass

from pipeline.formats.text.words import direction_of
from pipeline.records import Split

NO_SPLIT = "nothing says which split it was measured on"
SEVERAL = "it is the first of several numbers under one label"
ROUNDED = "it is the rounded copy of the ratio before it"


@dataclass
class Field:
    """One number of a shape."""

    at: int
    last: int
    """Its last token, which may be a percent sign or the divisor of a ratio."""
    label: str = ""
    heading: str = ""
    """The words before it on the line that label no number."""
    role: str = "value"
    """Or what it counts: `epoch`, `step`, `batch`, `run`, or `count` where no word says."""
    total: int | None = None
    """The token of the 50 in `3/50`."""
    name: str = ""
    split: Split | None = None
    doubt: str = ""

    @property
    def is_measure(self) -> bool:
        """Whether it says how good the model is."""
        return self.role == "value" and (self.name in ("", "score") or direction_of(self.name) is not None)
