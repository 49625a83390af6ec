import email
import json
from datetime import datetime
from signal import SIGKILL
from unittest.mock import Mock

import dagster as dg
import pytest

from pipeline.alerts import notifier, sending
from pipeline.orchestration.wiring import build_definitions
from pipeline.state.tally import Finding
from tests.support.cli import Epochal
from tests.support.logs import steps, train
from tests.support.servers import wait_until

DIVERGED = [*steps(10, 100), train(110, float("nan")), train(120, float("nan"))]
SECRET = "t0ps3cret"
# It lasts as long as the refresh that started it.
HANGS = 'command = ["sh", "-c", "while kill -0 $PPID; do sleep 0.1; done"]\n'
HOSTILE = "<b>*x*[a](b)<!channel>@everyone"


def test_a_webhook_gets_an_alert_once_through_a_refused_first_try(lab, webhook, monkeypatch, capfd, caplog):
    monkeypatch.setenv("TOKEN", SECRET)
    lab.configure(f'[[alerts]]\nurls = ["json://{webhook.address}/${{TOKEN}}", "nothing://{SECRET}"]')
    lab.refresh()
    lab.write("night/log.jsonl", DIVERGED)
    webhook.refusals = [503]
    printed = Epochal(lab.warehouse)("ingest", lab.root, "--config", lab.config_file).stderr
    assert "Error in night (diverged): The loss became NaN at step 110" in printed
    assert "1 alert could not be sent to URL 1 of [[alerts]] block 1: the server answered 503" in printed
    assert "URL 2 of [[alerts]] block 1: Apprise does not understand it" in printed
    assert (webhook.refusals, webhook.received) == ([], [])

    lab.configure(f'[[alerts]]\nurls = ["json://{webhook.address}/${{TOKEN}}"]')
    # Telling Dagster of every table would take seconds.
    monkeypatch.setattr("pipeline.orchestration.events._due", lambda *_: set())
    job = build_definitions(lab.config_file, roots=[lab.root]).resolve_job_def("ingest")
    result = job.execute_in_process(asset_selection=[dg.AssetKey("last_refresh"), dg.AssetKey("findings")])
    ((path, body),) = webhook.received
    assert (path, body["title"], body["type"]) == (f"/{SECRET}", "Epochal: 1 new finding", "failure")
    assert "night" in body["message"] and "step 110" in body["message"] and "Resume from" in body["message"]
    (check,) = (c for c in result.get_asset_check_evaluations() if not c.passed)
    assert (check.check_name, check.severity) == ("no_new_errors", dg.AssetCheckSeverity.WARN)

    again = lab.refresh()
    assert (again.is_published, again.warnings, again.new_findings) == (False, [], [])
    assert len(webhook.received) == 1
    stored = b"".join(file.read_bytes() for file in lab.warehouse.parent.iterdir() if file.is_file())
    assert SECRET not in "".join([printed, caplog.text, *capfd.readouterr(), stored.decode("latin-1")])


def test_a_kill_a_hang_and_a_typo_lose_nothing(lab, inbox, other_inbox, monkeypatch):
    lab.refresh()
    settings = f"[[alerts]]\n{inbox.command}[[alerts]]\n{HANGS}"
    settings += '[[alerts]]\ncommand = ["./absent.sh"]\nurls = ["${NO_SUCH_VARIABLE}"]\n'
    lab.configure(settings)
    lab.write("a/log.jsonl", DIVERGED)
    inbox.hold.touch()
    with Epochal(lab.warehouse).start("ingest", lab.root, "--config", lab.config_file) as ingest:
        try:
            wait_until(lambda: inbox.called.exists() or ingest.poll() is not None)
        finally:
            ingest.kill()
            inbox.hold.unlink()
    assert (ingest.returncode, lab.column("select run_id from runs"), inbox.take()) == (-SIGKILL, ["a"], [])

    # A second block names the same command, which is told once all the same.
    lab.configure(f"{settings}[[alerts]]\n{inbox.command}")
    with monkeypatch.context() as patch:
        patch.setattr(sending, "TIMEOUT_S", 2)
        reasons = [warning.split(": ")[1] for warning in lab.refresh().warnings]
    assert [reason.removesuffix(". The next refresh tries again.") for reason in reasons] == [
        "the environment variable NO_SUCH_VARIABLE is not set",
        "it cannot be started (No such file or directory)",
        "it took more than 2 s",
    ]
    ((sent,),) = inbox.take()
    assert (sent["run_id"], sent["severity"], sent["step"]) == ("a", "error", 110)
    assert lab.column("select first_seen_at from findings where severity = 'error'") == [
        datetime.fromisoformat(sent["first_seen_at"])
    ]

    lab.configure(f"[[alerts]]\n{inbox.command}[[alerts]]\n{other_inbox.command}")
    assert lab.refresh().warnings == []
    assert (inbox.names(), other_inbox.names()) == ([], [("a", "diverged")])


def findings(*run_ids):
    return [Finding(name, "crashed", "error", 1, None, "It fell.", datetime.min, "/") for name in run_ids]


@pytest.mark.parametrize(
    ("url", "wanted", "unwanted"),
    [
        ("json://{}/?format=html", "&lt;b&gt;", ["<b>"]),
        ("json://{}/?format=markdown", r"\*x\*\[a\]", ["*x*", "<b>"]),
        ("mmost://{}/token", r"\*x\*\[a\]", ["*x*", "@everyone"]),
    ],
)
def test_a_runs_name_stays_text(webhook, url, wanted, unwanted):
    assert notifier.notify(url.format(webhook.address), **sending.message_for(findings(HOSTILE))) is None
    ((_, body),) = webhook.received
    text = body.get("message") or body["text"]
    assert wanted in text and not any(part in text for part in unwanted)


def test_a_runs_name_stays_text_in_slack_and_mail(monkeypatch):
    """Their addresses are fixed or need a server, so the last call is replaced."""
    post, smtp = Mock(return_value=Mock(status_code=200, content=b"ok")), Mock()
    monkeypatch.setattr("requests.sessions.Session.request", post)
    monkeypatch.setattr("smtplib.SMTP", Mock(return_value=smtp))
    message = sending.message_for(findings(f"{HOSTILE}\nBcc: x"))
    assert notifier.notify("slack://T000/B000/XXXX", **message) is None
    payload = json.loads(post.call_args.kwargs["data"])
    assert payload["mrkdwn"] is False and "&lt;!channel&gt;" in payload["attachments"][0]["text"]

    notifier.notify("mailto://127.0.0.1?from=a@example.org&to=b@example.org", **message)
    mail = email.message_from_string(smtp.sendmail.call_args.args[2])
    assert (mail.get_content_type(), mail["Bcc"]) == ("text/plain", None)
    assert rf"{HOSTILE}\nBcc: x" in mail.get_payload(decode=True).decode()


def test_a_long_message_counts_the_rest():
    body = sending.message_for(findings(*map(str, range(50))))["body"]
    assert body.count("It fell.") == 20 and "And 30 more" in body


def test_a_block_needs_a_destination(lab):
    lab.configure('[[alerts]]\nseverity = "error"')
    error = Epochal(lab.warehouse).error("ingest", lab.root, "--config", lab.config_file, status=2)
    assert "give the [[alerts]] block `urls` or a `command`" in error
