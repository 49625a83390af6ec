"""Failures that a user can act on. Each message gives the cause and the remedy."""


class EpochalError(Exception):
    """The command failed (exit status 1)."""


class UsageError(EpochalError):
    """The arguments or the configuration are wrong (exit status 2)."""


class PassingError(EpochalError):
    """The same call may work later, as when a lock is held or a server does not answer."""


class BadFile(EpochalError):
    """One log cannot be read. The refresh records why and goes on with the others."""
