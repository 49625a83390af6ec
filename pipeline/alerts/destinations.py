"""The URLs and commands that `[[alerts]]` blocks name, and which findings each wants."""

import hashlib
import os
from dataclasses import dataclass, field

from pipeline.config import SEVERITIES, Alerts, Config
from pipeline.state.tally import Finding


@dataclass(eq=False)
class Destination:
    name: str
    """For messages. It says where the address stands, since the address itself may be a secret."""
    address: str | tuple[str, ...] = field(repr=False)
    """A URL as it is configured, or a command."""
    blocks: list[Alerts] = field(default_factory=list, repr=False)

    @property
    def key(self) -> str:
        return hashlib.sha256(repr(self.address).encode()).hexdigest()[:16]

    def wants(self, finding: Finding) -> bool:
        return any(
            SEVERITIES.index(finding.severity) >= SEVERITIES.index(block.severity)
            and block.applies_to(finding.run_id)
            for block in self.blocks
        )


def destinations(config: Config) -> list[Destination]:
    """An address that several blocks name is one destination, so it gets a finding once."""
    found: dict[str | tuple[str, ...], Destination] = {}
    for number, block in enumerate(config.alerts, 1):
        named: list[tuple[str, str | tuple[str, ...]]] = [
            (f"URL {position}", url) for position, url in enumerate(block.urls, 1)
        ]
        if block.command:
            named.append(
                (f"the command {os.path.basename(block.command[0]).partition(' ')[0]}", block.command)
            )
        for name, address in named:
            new = Destination(f"{name} of [[alerts]] block {number}", address)
            found.setdefault(address, new).blocks.append(block)
    return list(found.values())
