"""Roots in object storage, against a local S3 server with dummy credentials."""

import json
import threading
import uuid

import boto3
import pytest
import s3fs
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from pipeline import filesystem
from pipeline.errors import EpochalError, UsageError
from tests.samples.json_logs import SAMPLES
from tests.support.logs import losses, steps, train, trainer_state
from tests.support.stories import ALONE, Stories


def _of_the_bucket(lab, request):
    root = request.getfixturevalue("server").root
    return lambda: lab.refresh(root)


# A long listing is dear, so it stays out of the bucket that is refreshed again and again.
once, story = Stories(refresher=_of_the_bucket), Stories(refresher=_of_the_bucket)
KEY, SECRET = "DUMMYKEYID", "dummy-secret-value"
_ERROR = "<Error><Code>{}</Code><Message>Key " + KEY + " was refused</Message></Error>"


class Server:
    """Records the requests that it gets, and answers with the queued faults first."""

    def __init__(self):
        self.s3 = DomainDispatcherApplication(create_backend_app)
        self.requests, self.faults = [], []

    def __call__(self, environ, start_response):
        request = environ["REQUEST_METHOD"], environ["PATH_INFO"], environ.get("HTTP_RANGE")
        self.requests.append(request)
        if self.faults and request[0] == "GET" and request[1].endswith(self.faults[0][0]):
            _, status, code = self.faults.pop(0)
            start_response(status, [("Content-Type", "application/xml")])
            return [_ERROR.format(code).encode()]
        return self.s3(environ, start_response)


@pytest.fixture
def server(monkeypatch, tmp_path):
    app = Server()
    http = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=http.serve_forever, daemon=True).start()
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name, value in {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{http.port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{http.port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "absent"),
        "NO_PROXY": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    filesystem.backend.cache_clear()
    s3fs.S3FileSystem.clear_instance_cache()
    client, bucket = boto3.Session().client("s3"), uuid.uuid4().hex
    client.create_bucket(Bucket=bucket)

    def put(key, content):
        text = content if isinstance(content, str) else "".join(json.dumps(row) + "\n" for row in content)
        client.put_object(Bucket=bucket, Key=f"exp/{key}", Body=text.encode())

    app.put, app.bucket, app.root = put, bucket, f"s3://{bucket}/exp"
    yield app
    http.shutdown()


@once
def test_a_long_listing_is_read_whole_and_weights_are_never_fetched(stage, server):
    from moto.s3.models import s3_backends

    for shard in range(1010):
        s3_backends["123456789012"]["aws"].put_object(
            server.bucket, f"exp/{stage.name}/a/checkpoint-200/{shard}.bin", b"w"
        )
    server.put(f"{stage.name}/a/trainer_state.json", trainer_state(losses(0.9, 0.4, 0.7)))
    server.put(f"{stage.name}/z/log.jsonl", steps(10, 30))
    yield
    assert stage.column("select run_id from runs order by all") == ["a", "z"]
    assert stage.query("select checkpoint_path, checkpoint_status, size_bytes from checkpoints") == [
        (f"{server.root}/{stage.name}/a/checkpoint-200", "on_disk", 1010)
    ]
    assert not [request for request in server.requests if request[1].endswith(".bin")]
    assert all(secret.encode() not in stage.lab.warehouse.read_bytes() for secret in (KEY, SECRET))


@story
def test_a_change_of_the_same_size_is_seen_by_its_etag(stage, server):
    server.put(f"{stage.name}/a/log.jsonl", [train(10, 1.5)])
    yield
    yield ALONE
    assert not (yield).is_published
    server.put(f"{stage.name}/a/log.jsonl", [train(10, 2.5)])
    yield
    assert stage.column("select value from metrics") == [2.5]


@story
def test_a_file_that_the_walk_passes_over_is_followed_once_a_layout_asks_for_it(stage, server):
    scalars, config = list(files := SAMPLES["mmengine"]())[:2]
    server.put(f"{stage.name}/a/{scalars}", files[scalars].decode())
    yield
    yield ALONE
    for n_epochs in (5, 6):
        server.put(f"{stage.name}/a/{config}", f"train_cfg = dict(max_epochs={n_epochs})")
        assert stage.own((yield).changed_runs) == ["a"]
        assert stage.query("select name, value from params") == [("train_cfg.max_epochs", str(n_epochs))]
    server.put(f"{stage.name}/a/notes.txt", "Try a smaller batch next.")
    assert not (yield).is_published


@once
def test_a_large_file_that_is_no_log_is_only_sampled(stage, server):
    server.put(f"{stage.name}/data.jsonl", [{"key": "utt", "wav": "a.wav", "txt": "hello " * 50}] * 20_000)
    yield
    ranges = [
        span for method, path, span in server.requests if method == "GET" and path.endswith("data.jsonl")
    ]
    assert (
        0
        < sum(abs(int(a) - int(b)) for a, b in (r.removeprefix("bytes=").split("-") for r in ranges))
        < 200_000
    )


@once
def test_passing_errors_are_retried(stage, server):
    server.put(f"{stage.name}/a/retried.jsonl", steps(10, 30))
    server.faults += [
        (server.bucket, "503 Slow Down", "SlowDown"),
        ("retried.jsonl", "500 Error", "InternalError"),
    ]
    yield
    assert (server.faults, stage.scalar("select count(*) from metrics")) == ([], 3)


def test_denied_access_is_told_apart_from_an_empty_prefix(lab, server):
    assert "No training logs" in lab.refresh(server.root).warnings[0]
    server.faults += [(server.bucket, "403 Forbidden", "AccessDenied")] * 10
    with pytest.raises(EpochalError, match="is denied") as caught:
        lab.refresh(server.root)
    assert KEY not in str(caught.value)
    with pytest.raises(EpochalError, match="does not exist"):
        lab.refresh("s3://no-such-bucket/exp")


@story
def test_a_denied_object_costs_only_itself_and_is_tried_again(stage, server):
    server.put(f"{stage.name}/a/log.jsonl", steps(10, 30))
    server.put(f"{stage.name}/b/other.jsonl", steps(10, 30))
    server.faults.append(("other.jsonl", "403 Forbidden", "AccessDenied"))
    (problem,) = (yield).problems
    assert problem.source_path.endswith("other.jsonl") and KEY not in problem.reason
    assert stage.own((yield).new_runs) == ["b"]


def test_credentials_in_a_url_are_refused(lab):
    with pytest.raises(UsageError, match="credentials") as caught:
        lab.config(f"s3://{KEY}:{SECRET}@bucket/exp")
    assert SECRET not in str(caught.value)
