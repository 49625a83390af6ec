"""Keeps a fault that one odd file or run provokes from failing the refresh."""

from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.errors import PassingError

CAUSE_CHARACTERS = 200


@contextmanager
def contained(warnings: list[str], subject: str, consequence: str) -> Iterator[None]:
    """Turns an exception into a warning, and goes on after the block."""
    try:
        yield
    except (PassingError, MemoryError):
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error)[:CAUSE_CHARACTERS]!a}"
        warnings.append(f"{subject}: {consequence} ({cause}). Please report this if it lasts.")
