-- As `ingested.points`, for three values that one line logged. They share its positions, and so load faster.
create table ingested.triple_points (
    series_id integer not null using compression rle, -- The first value's series.
    second_series_id integer not null using compression rle, -- The second's, of the same run.
    third_series_id integer not null using compression rle, -- The third's, of the same run.
    seq integer not null using compression bitpacking, -- Position in each curve, from 1, in training order and without gaps.
    step integer using compression bitpacking, -- Optimizer updates, counted as the framework does.
    epoch integer using compression rle, -- The whole epoch, numbered as the run's owner sees it.
    logged_at timestamp using compression bitpacking, -- When they were logged. A clock with no zone is taken as UTC.
    raw_value double not null, -- The first value as logged. May be NaN or infinite.
    second_raw_value double not null, -- The second.
    third_raw_value double not null, -- The third.
    source_line integer not null using compression bitpacking, -- Line in the file, or the record's number where there are no lines.
);
