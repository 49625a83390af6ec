"""Many small stories told under one root, so that they share their refreshes.

A story is a generator. It writes files in its own folder, yields to have them ingested, and asserts.
"""

import random

import pytest

from tests.support.lab import Lab


class Stage:
    """One story's folder, and its part of the warehouse."""

    def __init__(self, lab, name):
        self._lab, self.name, self.root = lab, name, lab.root / name
        self._random = random.Random(0)

    def values(self, count):
        """Losses, which every story draws alike."""
        return [round(self._random.uniform(1, 9), 4) for _ in range(count)]

    def write(self, name, content, modified_at=None):
        return self._lab.write(self.root / name, content, modified_at)

    def rows(self, columns, table, where="true", order="all"):
        """One column gives plain values."""
        found = self._lab.query(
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
        failures = {}
        while True:
            for name, story in list(going.items()):
                try:
                    next(story)
                except StopIteration:
                    del going[name]
                except (Exception, pytest.fail.Exception) as failure:
                    failures[name] = failure
                    del going[name]
            if not going:
                return failures
            lab.refresh()
