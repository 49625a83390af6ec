-- What finds the log that an excerpt repeats, without reading any track's description.

alter table ingested.tracks add column last_valid_loss double; -- Its last validation loss, if that is finite.
alter table ingested.tracks add column may_be_excerpt boolean default false; -- It is a notebook's, or has no positions.

-- The two tables below replace their like, since a column's encoding cannot be altered. Where none is named, DuckDB
-- tries them all on every value.

-- The logged values that count, where these narrow columns hold all that was logged.
create table ingested.new_points (
    series_id integer not null using compression rle, -- The series.
    seq integer not null using compression bitpacking, -- Position in the curve, from 1, in training order and without gaps.
    step integer using compression bitpacking, -- Optimizer updates, counted as the framework does.
    epoch integer using compression rle, -- The whole epoch, numbered as the run's owner sees it.
    logged_at timestamp using compression bitpacking, -- When it was logged. A clock with no zone is taken as UTC.
    raw_value double not null, -- The value as logged. May be NaN or infinite.
    source_line integer not null using compression bitpacking, -- Line in the file, or the record's number where there are no lines.
);
insert into ingested.new_points select * from ingested.points;
drop table ingested.points;
alter table ingested.new_points rename to points;

-- The other values that count. They are stored apart because even an empty column slows loading by a tenth.
create table ingested.new_detailed_points (
    series_id integer not null using compression rle, -- The series.
    seq bigint not null using compression bitpacking, -- Position in the curve, from 1, in training order and without gaps.
    step bigint using compression bitpacking, -- Optimizer updates, counted as the framework does.
    epoch integer using compression rle, -- The whole epoch, numbered as the run's owner sees it.
    logged_at timestamp using compression bitpacking, -- When it was logged. A clock with no zone is taken as UTC.
    raw_value double not null, -- The value as logged. May be NaN or infinite.
    source_line bigint not null using compression bitpacking, -- Line in the file, or the record's number where there are no lines.
    n_returns_before bigint using compression bitpacking, -- Carriage returns before it in the file; NULL for none.
    logged_epoch double, -- The epoch as logged, fraction and all; NULL if `epoch` is borrowed.
    batch bigint using compression bitpacking, -- Position inside the epoch, where the log gives one. NULL can mean the epoch's end.
);
insert into ingested.new_detailed_points select * from ingested.detailed_points;
drop table ingested.detailed_points;
alter table ingested.new_detailed_points rename to detailed_points;
