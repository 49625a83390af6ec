"""How a warehouse stands: whether it is up to date, and what every refresh should warn of."""

import os

from pipeline.config import Config
from pipeline.discovery.dependencies import beyond_the_walk
from pipeline.discovery.listing import Listing
from pipeline.refresh.unmatched_blocks import unmatched_blocks
from pipeline.state.digests import Digests, digest
from pipeline.state.tally import Refresh
from pipeline.store import bookkeeping
from pipeline.store.connection import Connection
from pipeline.store.migrations import read_meta
from pipeline.store.models import names
from pipeline.store.models.custom_record import custom_outcomes, has_new_custom

MODELS_DIGEST = "models_digest"


def root_digests(connection: Connection | None, listing: Listing, config: Config) -> dict[str, str]:
    """Each starts with the walk's digest, which can be checked without looking at any run."""
    rules = Digests.of(config).code, config.runs, config.exclude, listing.unreadable
    stored = bookkeeping.stored_dependencies(connection) if connection else []
    # The first refresh makes the warehouse's directory, which may lie under a root.
    more = [
        x for x in beyond_the_walk(listing, stored) if x[:2] != (os.path.dirname(config.warehouse.path), "")
    ]
    return {
        root: walked + digest(rules, listing.within(root, more)) for root, walked in listing.digests.items()
    }


def has_new_models(connection: Connection, config: Config) -> bool:
    """If so, every model must be created anew."""
    is_edited = read_meta(connection).get(MODELS_DIGEST) != Digests.of(config).models
    return is_edited or names.can_move_back(connection)


def is_current(connection: Connection, listing: Listing, config: Config) -> bool:
    if has_new_models(connection, config) or has_new_custom(connection, config.models.paths):
        return False
    stored = bookkeeping.root_digests(connection)
    has_same_files = all(stored.get(root, "").startswith(walked) for root, walked in listing.digests.items())
    return has_same_files and root_digests(connection, listing, config).items() <= stored.items()


def note_standing(connection: Connection, listing: Listing, config: Config, tally: Refresh) -> None:
    tally.warnings += unmatched_blocks(connection, config)
    tally.warnings += names.displacement_warnings(connection)
    problems = [outcome.problem for outcome in custom_outcomes(connection) if outcome.problem]
    tally.warnings += problems
    tally.n_custom_problems = len(problems)
    bookkeeping.note_problems(connection, listing.roots, tally)
    for root in listing.roots:
        n_runs, n_missing = bookkeeping.count_runs(connection, root)
        if n_runs == 0:
            tally.warnings.append(f"No training logs were found in {root}; `epochal inspect` says why.")
        elif n_runs == n_missing:
            tally.warnings.append(
                f"ALL LOGS ARE GONE from {root}; is it mounted? Its runs are kept, with is_missing."
            )
