"""What holds for all formats alike."""

import gzip
import subprocess
import sys
from pathlib import Path

import pytest
import zstandard

from pipeline.formats.registry import known_formats
from pipeline.reading.format import Probe
from tests.samples.everything import SAMPLES
from tests.support.reading import read

PROJECT = Path(__file__).parents[2]
PACKINGS = {
    ".gz": gzip.compress,
    ".zst": zstandard.compress,
    ".twice.gz": lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:]),
}
SAVINGS = {
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "UTF-16": lambda data: data.decode().replace("\r\n", "\n").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": lambda data: data.decode().encode("utf-16-le"),
    "CRLF": lambda data: data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"),
}
BUILT_IN = sorted(SAMPLES.keys() & known_formats().keys())


def values(path):
    found = read(path)
    points = {(key, found.tracks[key].series[i]): p.value.tobytes() for (key, i), p in found.points.items()}
    return found.format, points, found.rejections


def written(lab, name):
    files = SAMPLES[name]()
    lab.write_all(files)
    path, content = next(iter(files.items()))
    return lab.root / path, content


def test_every_format_has_a_sample_and_a_place_in_the_docs():
    assert sorted(known_formats()) == BUILT_IN
    docs = (PROJECT / "docs/formats.md").read_text()
    assert [name for name in BUILT_IN if f"`{name}`" not in docs] == []


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_file_gives_the_same_however_it_was_saved(lab, name):
    path, content = written(lab, name)
    expected = values(path)
    assert expected[0] == name
    for suffix, pack in PACKINGS.items():
        assert values(lab.write(f"{path}{suffix.replace('.twice', '')}", pack(content))) == expected, suffix
    for way, save in () if Probe("", content, True).is_binary else SAVINGS.items():
        assert values(lab.write(path, save(content))) == expected, way


@pytest.mark.slow
def test_damaged_files_harm_nothing_but_themselves():
    command = [sys.executable, "-m", "tests.fuzz", "--copies", "3"]
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
