"""Many small stories told under one root, so that they share their refreshes.

A story is a generator. It writes files in its own folder, yields to have them ingested, and asserts.
`yield` gives the tally of the whole root. Logs that are equal in two stories can be taken for a move.
"""

import inspect
import random
import re

import pytest

from tests.support.lab import Lab

ALONE = object()
"""Yielded to wait, with no refresh, until the stories that share are over. Those that wait go on in turn."""
_BY_RUN = ("runs", "metrics", "superseded_metrics", "evaluations", "epochs", "params")
_BY_RUN += ("checkpoints", "best_checkpoints", "leaderboard")
_BY_FILE = ("source_files", "rejected_records")


class Stage:
    """One story's folder, and its part of the warehouse."""

    def __init__(self, lab, name):
        self.lab, self.name, self.root = lab, name, lab.root / name
        self._random, self._own_run = random.Random(0), f"^{name}($|[/#])"

    def values(self, count):
        """Losses, which every story draws alike."""
        return [round(self._random.uniform(1, 9), 4) for _ in range(count)]

    def write(self, name, content, modified_at=None):
        return self.lab.write(self.root / name, content, modified_at)

    def write_all(self, files, under=""):
        self.lab.write_all(files, self.root / under)

    def append(self, name, content):
        self.lab.append(self.root / name, content)

    def own(self, run_ids):
        """Those of this story, named as if its folder were the root."""
        return [run.removeprefix(f"{self.name}/") for run in run_ids if re.match(self._own_run, run)]

    def query(self, sql, *parameters):
        """The tables of `_BY_RUN` and `_BY_FILE` have only this story's rows; see `own` for names."""
        renamed = f"* replace (regexp_replace(run_id, '^{self.name}/', '') as run_id)"
        by_run = f"select {renamed} from main.{{}} where regexp_matches(run_id, '{self._own_run}')"
        by_file = f"from main.{{}} where contains(source_path, '/{self.name}/')"
        tables = dict.fromkeys(_BY_RUN, by_run) | dict.fromkeys(_BY_FILE, by_file)
        own = ", ".join(f"{name} as ({rows.format(name)})" for name, rows in tables.items() if name in sql)
        return self.lab.query(f"with {own} {sql}" if own else sql, *parameters)

    column, scalar = Lab.column, Lab.scalar

    def rows(self, columns, table, where="true", order="all"):
        """One column gives plain values."""
        found = self.lab.query(
            f"select {columns} from {table} where regexp_matches(run_id, ?) and {where} order by {order}",
            self._own_run,
        )
        return [row[0] if len(row) == 1 else row for row in found]

    def losses(self, split):
        """Each run's curve, in the order of their ids."""
        where = f"split = '{split}' and metric = 'loss' and variant = '' group by run_id"
        return self.rows("list(value order by seq)", "metrics", where, "run_id")

    def selected(self):
        columns = "value, parse_filename(checkpoint_path), checkpoint_status"
        return self.rows(columns, "best_checkpoints", "is_selected")


class Stories:
    """A decorator that turns stories into tests. The first of them to run tells them all.

    `refresher` is given the lab and pytest's request, and returns what refreshes it.
    """

    def __init__(self, configuration="", refresher=lambda lab, request: lab.refresh):
        self._configuration, self._refresher, self._failures = configuration, refresher, None

    def __call__(self, story):
        def test(request, **_):
            if self._failures is None:
                self._failures = self._tell(request)
            if failure := self._failures[request.node.name]:
                raise failure

        stage, *others = inspect.signature(story).parameters.values()
        test.__signature__ = inspect.Signature([stage.replace(name="request"), *others])
        test.stories, test.story = self, story
        return test

    def _begin(self, lab, request):
        """Every case of every story, selected or not, so that a test alone is the same test."""
        for item in request.node.parent.collect():
            if getattr(getattr(item, "function", None), "stories", None) is self:
                name, case = item.originalname.removeprefix("test_"), {}
                if hasattr(item, "callspec"):
                    case = item.callspec.params
                    name += "_" + "".join(chr(97 + index) for index in item.callspec.indices.values())
                _, *wanted = inspect.signature(item.function.story).parameters
                given = {key: case[key] if key in case else request.getfixturevalue(key) for key in wanted}
                yield item.name, item.function.story(Stage(lab, name), **given)

    def _tell(self, request):
        lab = Lab(request.getfixturevalue("tmp_path"))
        lab.configure(self._configuration)
        refresh, going = self._refresher(lab, request), dict(self._begin(lab, request))
        failures, waiting, tally = dict.fromkeys(going), [], None
        while going:
            for name, story in list(going.items()):
                try:
                    if story.send(tally) is ALONE:
                        waiting.append((name, going.pop(name)))
                except StopIteration:
                    del going[name]
                except (Exception, pytest.fail.Exception) as failure:
                    failures[name] = failure
                    del going[name]
            if going:
                tally = refresh()
            elif waiting:
                going = dict([waiting.pop(0)])
        return failures
