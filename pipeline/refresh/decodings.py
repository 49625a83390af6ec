"""Carries out a change of `[utterances] text` on the utterances that are already stored."""

from pipeline.refresh.workspace import Workspace
from pipeline.store.compaction import demand_compaction
from pipeline.store.decodings import erase_text, files_with_utterances
from pipeline.store.migrations import read_meta, write_meta

_KEEPS_TEXT = "keeps_text"


def apply_text_setting(work: Workspace) -> None:
    """Erases the transcripts, or has their files read again to bring them back."""
    connection, keeps_text = work.connection, work.config.utterances.text
    if read_meta(connection).get(_KEEPS_TEXT, "True") == str(keeps_text):
        return
    write_meta(connection, _KEEPS_TEXT, str(keeps_text))
    if keeps_text:
        for file_id in files_with_utterances(connection):
            work.catalog.files[file_id].fingerprint = ""
            work.catalog.edited.add(file_id)
    else:
        erase_text(connection)
        # Deleted text stays in the file's free blocks until it is rewritten.
        demand_compaction(connection)
