"""Tests written for a lab of their own, run side by side under one root so that they share refreshes.

Such a test says `yield` where it would refresh, and gets the tally of the whole root.
"""

import inspect

import pytest

from tests.support.lab import Lab

ALONE = object()
"""Yielded to have the root to itself from here on, where a change alone must wake the refresh."""
_BY_RUN = ("runs", "metrics", "superseded_metrics", "evaluations", "epochs", "params")
_BY_RUN += ("checkpoints", "best_checkpoints", "leaderboard")
_BY_FILE = ("source_files", "rejected_records")


class Room(Lab):
    """One test's folder. Its queries see only its own rows, with runs named as if it were the root."""

    def __init__(self, lab, name):
        self.whole, self.prefix = lab, f"{name}/{lab.root.name}"
        self.root = lab.root / self.prefix

    def own(self, run_ids):
        return [run.removeprefix(f"{self.prefix}/") for run in run_ids if run.startswith(self.prefix)]

    def query(self, sql, *parameters):
        renamed = f"* replace (regexp_replace(run_id, '^{self.prefix}/', '') as run_id)"
        by_run = f"select {renamed} from main.{{}} where starts_with(run_id, '{self.prefix}')"
        by_file = f"from main.{{}} where contains(source_path, '/{self.prefix}/')"
        tables = dict.fromkeys(_BY_RUN, by_run) | dict.fromkeys(_BY_FILE, by_file)
        own = ", ".join(f"{name} as ({rows.format(name)})" for name, rows in tables.items() if name in sql)
        return self.whole.query(f"with {own} {sql}" if own else sql, *parameters)


class SharedRoot:
    """A decorator. The first of its tests to run takes all the selected ones through their refreshes."""

    def __init__(self, refresher=lambda lab, request: lab.refresh):
        self._refresher, self._failures = refresher, None

    def __call__(self, steps):
        def test(request, **_):
            if self._failures is None:
                self._failures = self._run(request)
            if failure := self._failures.get(request.node):
                raise failure

        lab, *others = inspect.signature(steps).parameters.values()
        test.__signature__ = inspect.Signature([lab.replace(name="request"), *others])
        test.shared_root, test.steps = self, steps
        return test

    def _run(self, request):
        lab, going, failures = request.getfixturevalue("lab"), {}, {}
        refresh, tally = self._refresher(lab, request), None
        for item in request.session.items:
            if getattr(getattr(item, "function", None), "shared_root", None) is self:
                case = item.callspec.params if hasattr(item, "callspec") else {}
                fixtures = list(inspect.signature(item.function.steps).parameters)[1:]
                given = {
                    name: case[name] if name in case else request.getfixturevalue(name) for name in fixtures
                }
                going[item] = item.function.steps(Room(lab, f"room_{chr(97 + len(going))}"), **given)
        waiting = []
        while going:
            for item, steps in list(going.items()):
                try:
                    if steps.send(tally) is ALONE:
                        waiting.append((item, going.pop(item)))
                except StopIteration:
                    del going[item]
                except (Exception, pytest.fail.Exception) as failure:
                    failures[item] = failure
                    del going[item]
            if going:
                tally = refresh()
            elif waiting:
                going = dict([waiting.pop(0)])
        return failures
