"""The server, as a browser meets it."""

import json
import socket
import zlib
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import duckdb
import psutil
import pytest

from pipeline.report.answers import QUESTIONS

pytestmark = pytest.mark.slow


def get(site, path, method="GET", **headers):
    with closing(HTTPConnection(urlsplit(site.served).netloc)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def ask(site, question, key=""):
    status, text = get(site, f"/answers/{question}?{urlencode({'key': key})}")
    assert status == 200, text
    return json.loads(text).get(key)


def test_it_serves_this_machine_alone_and_only_reads(site):
    port = urlsplit(site.served).port
    listening = [
        c.laddr.ip for c in psutil.net_connections() if c.status == "LISTEN" and c.laddr.port == port
    ]
    assert listening == ["127.0.0.1"]
    for path in ("/", "/version", "/answers/overview"):
        assert get(site, path, Host="localhost:8000")[0] == 200
        assert get(site, path, Host="other.example")[0] == 400
        assert get(site, path, "POST")[0] == 405


def test_keys_are_never_sql(site):
    for question in ("boards", "details", "scores", "curves", "decodings", "transcripts"):
        assert ask(site, question, "x') or true or ('' = '") is None
    for question in ("points", "pairs", "tables"):
        assert get(site, f"/answers/{question}?key=1+or+true")[0] == 400
    assert get(site, "/answers/sql?key=select+1")[0] == 404


def test_part_of_a_curve_has_every_point(site):
    (curve,) = (
        c for c in ask(site, "curves", "spiky")["curves"] if (c["split"], c["metric"]) == ("train", "loss")
    )
    part = ask(site, "points", f"{curve['curve_id']}:7001:7900")
    assert part["step"] == list(range(7001, 7901))
    assert part["value"] == [75 if step == 7777 else 1 + step % 2 for step in part["step"]]


def test_a_lone_step_does_not_hide_the_curve_by_epoch(site):
    (curve,) = ask(site, "curves", "zz_left_out")["curves"]
    assert ask(site, "points", str(curve["curve_id"]))["value"] == [4, 3]


def test_it_is_in_the_way_of_no_refresh_and_no_writer(site):
    before = get(site, "/version")[1]
    (site.logs / "later/first").mkdir(parents=True)
    (site.logs / "later/first/log.jsonl").write_text('{"step": 1, "loss": 2}\n{"step": 2, "loss": 1}\n')
    with ThreadPoolExecutor(3) as pool:
        refresh = pool.submit(site.refresh)
        while wait([refresh], timeout=0.5).not_done:
            assert all(pool.map(lambda _: ask(site, "scores", "spiky"), range(2)))
        refresh.result()
    assert "later/first" in [run["run_id"] for run in ask(site, "overview")["runs"]]
    assert get(site, f"/answers/points?key=1&version={before}")[0] == 409
    duckdb.connect(site.epochal.warehouse).close()


def test_a_file_holds_transcripts_only_on_request(site, tmp_path, monkeypatch):
    def contents(file):
        answers = json.loads(file.read_text().partition('id="answers">')[2].partition("</script>")[0])
        return "".join(
            zlib.decompress(b64decode(one)).decode() for own in answers.values() for one in own.values()
        )

    said = ask(site, "transcripts", "conformer/large")[0]["reference"]
    # The other answers would take seconds.
    monkeypatch.setattr("pipeline.report.page.QUESTIONS", {"transcripts": QUESTIONS["transcripts"]})
    site.epochal("report", "--transcripts", "--output", tmp_path / "report.html")
    assert said in contents(tmp_path / "report.html")
    assert said not in contents(site.file)


def test_mistakes_give_a_sentence(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in site.epochal.error("report", "--serve", "--port", taken.getsockname()[1])
    assert "--serve" in site.epochal("report", "--port", 1, status=2).stderr
    assert "--output" in site.epochal("report", "--serve", "--output", "a.html", status=2).stderr
