"""What the settings files beside a log say of a launch: its planned length, and whether it is another."""

from msgspec.structs import replace

from pipeline.metrics.positions import has_reached_plan
from pipeline.records import Track
from pipeline.regexes import Regex
from pipeline.state.catalog import Mark

_PLAN = Regex(r"(?i)(?:.*\.)?(?:num_train|num|n|max|total)?_?(?:(epochs)|steps|iters|iterations)")
# What differs between two launches of one training.
_BOOKKEEPING = Regex(
    r"(?i)(^|[._-])(time|timestamp|date|dir|folder|output|resume|host|hostname|port|addr|url|rank|device|gpus?|pid)"
    r"([._-]|$)|(run|job|exp|experiment)_?(id|name)$|(ckpt|checkpoint|log|save)(_?(path|file))?$|wandb|mlflow"
)


def differ(one: Track, other: Track) -> bool:
    """Whether two readings of the settings files describe different trainings."""
    return any(
        other.params.get(name, value) != value and not _BOOKKEEPING.search(name)
        for name, value in one.params.items()
    )


def with_plan_of(settings: Track, track: Track) -> Track:
    """The track, with the settings' plan in the place of its own."""
    plan = replace(track, planned_steps=settings.planned_steps, planned_epochs=settings.planned_epochs)
    for name, value in settings.params.items():
        if value.isdecimal() and len(value) < 16 and int(value) and (unit := _PLAN.fullmatch(name)):
            plan.planned_epochs = plan.planned_epochs or (int(value) if unit[1] else None)
            plan.planned_steps = plan.planned_steps or (None if unit[1] else int(value))
    return plan


def ends_at_plan(end: Mark, plan: Track) -> bool:
    """A launch that went beyond a plan had another."""
    steps, epochs = plan.planned_steps, plan.planned_epochs
    longer = replace(plan, planned_steps=steps and steps + 2, planned_epochs=epochs and epochs + 1)
    return has_reached_plan(end, plan) and not has_reached_plan(end, longer)
