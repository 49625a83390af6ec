-- What finds the log that an excerpt repeats, without reading any track's description.

alter table ingested.tracks add column last_valid_loss double; -- Its last validation loss, if that is finite.
alter table ingested.tracks add column may_be_excerpt boolean default false; -- It is a notebook's, or has no positions.
