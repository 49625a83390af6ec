"""What each framework means by the names and steps that it gives TensorBoard, MLflow or W&B."""

from pipeline.reading.convention import Convention

CONVENTIONS: dict[str, Convention] = {"": Convention()}


def convention_of(names: set[str], folder: str = "") -> Convention:
    return next(c for c in CONVENTIONS.values() if c.is_shown_by(names, folder))
