"""Many small stories told under one root, so that they share their refreshes.

A story is a generator. It writes files in its own folder, yields to have them ingested, and asserts.
`yield` gives the tally of the whole root. Logs that are equal in two stories can be taken for a move.
"""

import random

import pytest

from tests.support.lab import Lab

ALONE = object()
"""Yielded to wait, with no refresh, until the stories that share are over. Those that wait go on in turn."""
_TABLES = ("runs", "metrics", "superseded_metrics", "evaluations", "epochs", "params")
_TABLES += ("best_checkpoints", "leaderboard")


class Stage:
    """One story's folder, and its part of the warehouse."""

    def __init__(self, lab, name):
        self.lab, self.name, self.root = lab, name, lab.root / name
        self._random = random.Random(0)

    def values(self, count):
        """Losses, which every story draws alike."""
        return [round(self._random.uniform(1, 9), 4) for _ in range(count)]

    def write(self, name, content, modified_at=None):
        return self.lab.write(self.root / name, content, modified_at)

    def write_all(self, files, under=""):
        self.lab.write_all(files, self.root / under)

    def append(self, name, content):
        self.lab.append(self.root / name, content)

    def query(self, sql, *parameters):
        """In `sql`, each of `_TABLES` has only this story's runs, named as if its folder were the root."""
        own = f"* replace (regexp_replace(run_id, '^{self.name}/', '') as run_id)"
        is_own = f"regexp_matches(run_id, '^{self.name}($|[/#])')"
        tables = ", ".join(f"{table} as (select {own} from main.{table} where {is_own})" for table in _TABLES)
        return self.lab.query(f"with {tables} {sql}", *parameters)

    column, scalar = Lab.column, Lab.scalar

    def rows(self, columns, table, where="true", order="all"):
        """One column gives plain values."""
        found = self.lab.query(
            f"select {columns} from {table} where regexp_matches(run_id, ?) and {where} order by {order}",
            f"^{self.name}($|[/#])",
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
    def __init__(self, configuration=""):
        self._configuration, self._stories, self._failures = configuration, {}, None

    def __call__(self, story):
        """Turns a story into a test."""
        self._stories[story.__name__] = story

        def test(tmp_path):
            if self._failures is None:
                self._failures = self._tell(Lab(tmp_path))
            if failure := self._failures.get(story.__name__):
                raise failure

        return test

    def _tell(self, lab):
        lab.configure(self._configuration)
        going = {name: story(Stage(lab, name.removeprefix("test_"))) for name, story in self._stories.items()}
        failures, waiting, tallies = {}, [], {}
        while True:
            for name, story in list(going.items()):
                try:
                    if story.send(tallies.get(name)) is ALONE:
                        waiting.append((name, going.pop(name)))
                except StopIteration:
                    del going[name]
                except (Exception, pytest.fail.Exception) as failure:
                    failures[name] = failure
                    del going[name]
            if going:
                tallies = dict.fromkeys(going, lab.refresh())
            elif waiting:
                going = dict([waiting.pop(0)])
            else:
                return failures
