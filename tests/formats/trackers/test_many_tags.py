"""Per-layer norms give a file thousands of tags, and each must cost the same however many there are."""

import cProfile

import pytest

from benchmarks.event_files import event_file
from pipeline.formats.tensorboard.reader import EventReader
from pipeline.formats.trackers.known import conventions
from pipeline.reading.output import Output


def n_calls(framework, n_norms):
    name, content = event_file(seed=0, n_steps=7, n_norms=n_norms)
    out = Output(f"/run/{name}", "")
    with cProfile.Profile() as profile:
        EventReader(convention=framework).finish(content, out)
    assert sum("layer" in series.raw_name for series in out.track().series) == n_norms
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("framework", conventions())
def test_each_further_tag_takes_as_many_calls(framework):
    n_calls(framework, 60)  # What is worked out once for each name would count against the first size.
    few, more, most = (n_calls(framework, n_norms) for n_norms in (20, 40, 60))
    assert most - more < 1.1 * (more - few)
