"""Both forms of the report in Firefox, over WebDriver BiDi. `make firefox` runs it."""

import json
import re
import shutil
import subprocess
from urllib.parse import quote, urlencode

import pytest
from websockets.sync.client import connect

from tests.report.names import SCRIPT
from tests.support.cli import HOSTILE
from tests.support.servers import wait_until

# Firefox has no business on the network, and an address on this machine needs no look-up.
PREFERENCES = 'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'


class Tab:
    def __init__(self, socket):
        self.socket, self.errors = socket, []
        self.call("session.new", capabilities={})
        self.call("session.subscribe", events=["log.entryAdded"])
        self.context = self.call("browsingContext.create", type="tab")["context"]

    def call(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(120)))["type"] == "event":
            self.errors += [reply["params"]["text"]] * (reply["params"]["level"] == "error")
        assert reply["type"] == "success", reply
        return reply["result"]

    def evaluate(self, expression):
        target = {"context": self.context}
        done = self.call("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert done["type"] == "success", done
        return done["result"].get("value")

    def shows(self, words, selector="main"):
        text = f"document.querySelector('{selector}')?.textContent ?? ''"
        wait_until(lambda: words in self.evaluate(text) or self.errors)
        assert self.errors == []

    def press(self, *keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        source = {"type": "key", "id": "keyboard", "actions": actions}
        self.call("input.performActions", context=self.context, actions=[source])


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    firefox = shutil.which("firefox-esr") or shutil.which("firefox")
    assert firefox, "Install Firefox, which Debian calls firefox-esr."
    profile = tmp_path_factory.mktemp("firefox")
    (profile / "user.js").write_text(PREFERENCES)
    command = [firefox, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(filter(None, (re.search(r"ws://\S+", line) for line in process.stderr)))[0]
            with connect(f"{address}/session", proxy=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()


@pytest.mark.parametrize("form", ["mailed", "served"])
def test_every_page_draws_and_markup_stays_text(tab, site, form):
    def visit(path, **settings):
        url = f"{getattr(site, form)}#{quote(path)}?{urlencode(settings, doseq=True)}"
        tab.call("browsingContext.navigate", context=tab.context, url=url, wait="complete")

    name, right_arrow = f"odd/{HOSTILE}", "\ue014"
    visit("leaderboards/valid wer", run=[name, "seeds/base_seed1", "seeds/base_seed2"], bands=1)
    tab.shows(f"seeds/base (mean of 2){name}", ".legend")
    tab.evaluate("document.querySelector('.chart').focus()")
    tab.press(right_arrow)
    tab.shows(f"{name}: 33 at step 100", ".readout")
    tab.shows(name, ".hovertext")

    visit("runs", run="spiky", zoom="step~7700~7800", smoothing=0.5)
    tab.shows("spiky", ".legend")
    assert (tab.evaluate("document.querySelector('.chart').data[0].x.length") > 100) == (form == "served")
    visit("compare", run=["conformer/base", "conformer/large"])
    tab.shows("Paired differences")
    for path, words in {
        "run/conformer/large": "steps 15,700 to 16,300",
        "table": "17.84",
        "sweep": "What mattered",
        "findings": "best_not_saved",
        "rejected": SCRIPT,
        "leaderboards/valid w": "no board named",
    }.items():
        visit(path)
        tab.shows(words)
        assert tab.evaluate("document.images.length") == 0
