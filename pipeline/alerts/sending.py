"""Makes each delivery in a process of its own, which can be ended if it hangs and whose output is dropped."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO

from pipeline.alerts.destinations import Destination
from pipeline.config import LocatedAlerts
from pipeline.markup import counted, printable, strict_json
from pipeline.regexes import Regex
from pipeline.state.tally import Finding

TIMEOUT_S = 30
MOST_IN_A_MESSAGE = 20
_POLL_S = 0.02
_VARIABLE = Regex(r"\$\{(\w+)\}")
_NOTIFIER = (sys.executable, "-P", str(Path(__file__).with_name("notifier.py")))


class _CannotStart(Exception):
    pass


def send_all(due: Mapping[Destination, Sequence[Finding]]) -> Iterator[tuple[Destination, str | None]]:
    """Sends to all at once, and gives each destination as it ends, with why it failed if it did."""
    running: dict[Destination, subprocess.Popen[bytes]] = {}
    with ExitStack() as stack:
        for target, findings in due.items():
            try:
                running[target] = _start(target, findings, stack)
            except _CannotStart as error:
                yield target, str(error)
        deadline = time.monotonic() + TIMEOUT_S
        while running:
            time.sleep(_POLL_S)
            for target, process in list(running.items()):
                if process.poll() is not None or time.monotonic() > deadline:
                    del running[target]
                    yield target, _failure(process)


def message_for(findings: Sequence[Finding]) -> dict[str, str]:
    """Plain text. The title holds nothing from a log, since services escape it less reliably."""
    lines = [printable(finding.sentence) for finding in findings[:MOST_IN_A_MESSAGE]]
    if n_more := len(findings) - len(lines):
        lines.append(f"And {n_more:,} more, which the command 'epochal findings' lists.")
    title = f"Epochal: {counted(len(findings), 'new finding')}"
    return {"title": title, "body": "\n\n".join(lines), "severity": findings[0].severity}


def _start(target: Destination, findings: Sequence[Finding], stack: ExitStack) -> subprocess.Popen[bytes]:
    payload: object
    if isinstance(target.address, str):
        command: Sequence[str] = _NOTIFIER
        payload, output = message_for(findings) | {"url": _expanded(target.address)}, subprocess.PIPE
    else:
        command, payload, output = target.address, list(map(asdict, findings)), subprocess.DEVNULL
    block = target.blocks[0]
    with _file_of(strict_json(payload)) as stdin:
        try:
            process = subprocess.Popen(
                command,
                stdin=stdin,
                stdout=output,
                stderr=subprocess.DEVNULL,
                cwd=block.directory if isinstance(block, LocatedAlerts) else None,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise _CannotStart(f"it cannot be started ({getattr(error, 'strerror', error)})") from None
    stack.enter_context(process)
    stack.callback(_end, process)
    return process


def _expanded(url: str) -> str:
    if unset := [name for name in _VARIABLE.findall(url) if not os.environ.get(name)]:
        raise _CannotStart(f"the environment variable {unset[0]} is not set")
    return _VARIABLE.sub(lambda found: os.environ[found[1]], url).strip()


def _file_of(text: str) -> IO[bytes]:
    """A file with no name. Writing to a pipe would wait on a program that does not read."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(f"{text}\n".encode())
    file.seek(0)
    return file


def _failure(process: subprocess.Popen[bytes]) -> str | None:
    if process.returncode is None:
        return f"it took more than {TIMEOUT_S} s"
    if process.returncode == 0:
        return None
    reason = process.stdout.read().decode(errors="replace").strip() if process.stdout else ""
    return reason or f"it ended with status {process.returncode}"


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
