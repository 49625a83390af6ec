"""Brings the SQL models of a draft up to date, and holds them to their checks."""

from collections.abc import Callable, Collection

from pipeline.config import Config
from pipeline.refresh.standing import MODELS_DIGEST, has_new_models
from pipeline.state.digests import Digests
from pipeline.state.tally import CheckResult, ChecksFailed
from pipeline.store import bookkeeping
from pipeline.store.migrations import write_meta
from pipeline.store.publishing import Draft


def build_and_check(
    copy: Draft,
    config: Config,
    run_ids: Collection[str] | None,
    only: Collection[str] | None = None,
    set_aside: Callable[[Collection[str]], set[str]] | None = None,
) -> list[CheckResult]:
    """A run that fails a check is set aside, to spare the rest."""
    from pipeline.store.models.building import build_models
    from pipeline.store.models.checks import run_checks

    connection = copy.connection
    if has_new_models(connection, config):
        bookkeeping.write_settings(connection, config)
        write_meta(connection, MODELS_DIGEST, Digests.of(config).models)
        run_ids = None
    copy.start_flush()
    build_models(connection, run_ids, only)
    results = run_checks(connection, run_ids)
    failed = {run_id for result in results for run_id in result.run_ids}
    if failed and set_aside and (unsound := set_aside(failed)):
        build_models(connection, unsound)
        results = run_checks(connection, run_ids)
    if any(result.n_bad_rows for result in results):
        raise ChecksFailed(results)
    return results
