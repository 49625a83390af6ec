"""Sends the news among a warehouse's findings to the destinations of `[[alerts]]`, once to each.

A finding is stored by the publish that brings it, and a destination's bookmark moves past it only after a
delivery. So a failure or a kill leaves it for the next refresh. Call these inside the warehouse's turn.
"""

from pipeline.alerts.bookmarks import Bookmark, read_bookmarks, write_bookmarks
from pipeline.alerts.destinations import Destination, destinations
from pipeline.alerts.sending import send_all
from pipeline.config import Config
from pipeline.errors import EpochalError
from pipeline.markup import counted
from pipeline.state.tally import Finding
from pipeline.store.publishing import hold_published
from pipeline.store.sightings import latest_sighting, sightings_after


def enrol_destinations(config: Config) -> list[str]:
    """Has new destinations start from now. It comes before the publish, and returns warnings."""
    try:
        _bookmarks(config, destinations(config))
    except (EpochalError, OSError) as error:
        return [f"A new destination of [[alerts]] may miss this refresh's findings: {error}"]
    return []


def send_alerts(config: Config) -> list[str]:
    """Returns a warning for each delivery that failed."""
    try:
        return _send(config)
    except (EpochalError, OSError) as error:
        return [f"Alerts wait for the next refresh: {error}"]


def _send(config: Config) -> list[str]:
    targets = destinations(config)
    bookmarks = _bookmarks(config, targets)
    due: dict[Destination, list[Finding]] = {}
    with hold_published(config.warehouse) as connection:
        if connection is None:
            return []
        latest = latest_sighting(connection)
        behind = [target for target in targets if bookmarks[target.key].sent_until < latest]
        for target in behind:
            news = sightings_after(connection, bookmarks[target.key].sent_until, only_news=True)
            if wanted := list(filter(target.wants, news)):
                due[target] = wanted
            else:
                bookmarks[target.key] = Bookmark(latest)
    if behind:
        # If this fails, nothing is sent, since it would be sent again by every refresh.
        write_bookmarks(config.warehouse, bookmarks)
    warnings = []
    for target, failure in send_all(due):
        if failure:
            bookmarks[target.key].is_failing = True
            warnings.append(
                f"{counted(len(due[target]), 'alert')} could not be sent to {target.name}: {failure}. "
                "The next refresh tries again."
            )
        else:
            bookmarks[target.key] = Bookmark(latest)
        write_bookmarks(config.warehouse, bookmarks)
    return warnings


def _bookmarks(config: Config, targets: list[Destination]) -> dict[str, Bookmark]:
    """One for each destination. A new one that replaces a failing one, as after a typo, takes its backlog."""
    stored, keys = read_bookmarks(config.warehouse), {target.key for target in targets}
    if stored.keys() == keys:
        return stored
    replaced = [mark.sent_until for key, mark in stored.items() if key not in keys and mark.is_failing]
    start = Bookmark(min(replaced)) if replaced else Bookmark.now()
    bookmarks = {key: stored.get(key) or Bookmark(start.sent_until) for key in keys}
    write_bookmarks(config.warehouse, bookmarks)
    return bookmarks
