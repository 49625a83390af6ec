"""The tables are one graph of four ops, since they share one copy and one publish. The report follows."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import dagster as dg

from pipeline.orchestration import steps
from pipeline.orchestration.events import Event
from pipeline.orchestration.graph import REPORT, Graph
from pipeline.orchestration.links import report_link
from pipeline.orchestration.names import RESOURCE, STEP, Names
from pipeline.orchestration.steps import RefreshOptions as RefreshOptions
from pipeline.refresh.steps import Step

_OPS = {
    Step.DISCOVER: ("discover", "Lists the roots, and tells whether anything has changed."),
    Step.PARSE: ("parse", "Reads the logs that are new or have changed."),
    Step.LOAD: ("validate_and_load", "Groups files into runs, validates them and loads a private copy."),
    Step.PUBLISH: ("build_and_publish", "Builds the models, runs the checks and publishes the copy."),
}
_REPORTED = (
    "runs",
    "metrics",
    "epochs",
    "leaderboard",
    "group_leaderboard",
    "best_checkpoints",
    "findings",
    "params",
    "rejected_records",
    "source_files",
)


def build_table_assets(graph: Graph) -> dg.AssetsDefinition:
    specs = {spec.key: spec for spec in graph.specs.values()}
    keys = {name.replace(".", "__"): spec.key for name, spec in graph.specs.items()}
    checks = [*graph.checks.values(), *graph.custom_checks.values()]
    outputs = [*keys, *(check.get_python_identifier() for check in checks)]
    *earlier, last = (_op(graph, step, outputs).alias(name) for step, (name, _) in _OPS.items())

    @dg.config_mapping
    def same_options(config: RefreshOptions) -> dict[str, Any]:
        return {name: {"config": config.model_dump(exclude_none=True)} for name, _ in _OPS.values()}

    @dg.graph(
        name=graph.names.of(STEP),
        ins={"after": dg.GraphIn()},
        out={name: dg.GraphOut() for name in outputs},
        config=same_options,
    )
    def refresh(after: Any) -> dict[str, Any]:
        """Reads the logs if an `ingested` table is selected, and otherwise rebuilds the selected models."""
        for op in earlier:
            after = op(after)
        return dict(zip(outputs, last(after), strict=True))

    tables = dg.AssetsDefinition.from_graph(
        refresh,
        keys_by_input_name={"after": graph.logs.key},
        keys_by_output_name=keys,
        internal_asset_deps={name: {dep.asset_key for dep in specs[key].deps} for name, key in keys.items()},
        check_specs=checks,
        can_subset=True,
    )
    return dg.map_asset_specs(lambda spec: specs[spec.key], [tables])[0]


def _op(graph: Graph, step: Step, outputs: list[str]) -> dg.OpDefinition:
    """Nothing passes between ops, so a deployment's I/O manager is never used."""
    name, description = _OPS[step]
    is_last = step == Step.PUBLISH

    @dg.op(
        name=graph.names.of(f"epochal_{name}"),
        description=description,
        ins={"after": dg.In(dg.Nothing)},
        out={name: dg.Out(dg.Nothing, is_required=False) for name in outputs}
        if is_last
        else dg.Out(dg.Nothing),
        required_resource_keys={graph.names.of(RESOURCE)},
    )
    def run(context: dg.OpExecutionContext, config: RefreshOptions) -> Iterator[Event | dg.Output[None]]:
        if is_last:
            yield from steps.publish(context, config, graph)
        else:
            steps.prepare(context, config, graph, step)
            yield dg.Output(None)

    return run


def build_report_asset(names: Names) -> dg.AssetsDefinition:
    @dg.asset(
        key=names.key(REPORT),
        deps=[names.key(table) for table in _REPORTED],
        group_name=names.of("report"),
        kinds={"html"},
        metadata=report_link(),
        code_version=version("epochal"),
        required_resource_keys={names.of(RESOURCE)},
    )
    def report(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        """Leaderboards, curves and findings in one HTML file beside the warehouse. It works offline."""
        return steps.report(context, names)

    return report
