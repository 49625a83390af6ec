-- Live points, summed up. A segment's points share a series and an epoch, and all or none have a step, and a time.
create table ingested.segments (
    series_id integer not null using compression rle, -- The series of its points.
    epoch integer using compression bitpacking, -- The whole epoch, numbered as the run's owner sees it.
    n_points bigint not null using compression bitpacking, -- How many they are.
    n_finite bigint not null using compression bitpacking, -- Those that are neither NaN nor infinite.
    first_seq bigint not null using compression bitpacking, -- Their lowest `seq`.
    last_seq bigint not null using compression bitpacking, -- The highest.
    first_step bigint using compression bitpacking, -- Their lowest step.
    last_step bigint using compression bitpacking, -- The highest.
    peak_step bigint using compression bitpacking, -- The step of the highest finite value.
    first_nonfinite_step bigint using compression bitpacking, -- The step of the first NaN or infinity.
    last_batch bigint using compression bitpacking, -- The batch of the last point.
    last_logged_epoch double using compression rle, -- The highest epoch as logged, fraction and all.
    first_logged_at timestamp using compression bitpacking, -- The earliest time.
    last_logged_at timestamp using compression bitpacking, -- The latest.
    first_value double not null using compression uncompressed, -- The first value as logged, finite or not.
    last_value double not null using compression uncompressed, -- The last.
    min_value double using compression uncompressed, -- The lowest finite value as logged.
    max_value double using compression uncompressed, -- The highest.
    mean_value double using compression uncompressed, -- Their mean.
    squares double using compression uncompressed, -- The sum of their squared distances from that mean.
);

insert into ingested.segments
select
    series_id,
    epoch,
    count(*),
    count(finite_value),
    min(seq),
    max(seq),
    min(step),
    max(step),
    arg_max(step, finite_value),
    min(step) filter (finite_value is null),
    arg_max_null(batch, seq),
    max(logged_epoch),
    min(logged_at),
    max(logged_at),
    arg_min(raw_value, seq),
    arg_max(raw_value, seq),
    min(finite_value),
    max(finite_value),
    avg(finite_value),
    -- Squares of larger values overflow, which some DuckDB versions treat as an error.
    var_pop(if(abs(raw_value) < 1e140, raw_value, null)) * count(finite_value),
from (
    select *, if(isfinite(raw_value), raw_value, null) as finite_value
    from (
        select series_id, raw_value, seq, step, logged_at, epoch, logged_epoch, batch from ingested.detailed_points
        union all
        select series_id, raw_value, seq, step, logged_at, null, null, null from ingested.slim_points
        union all
        select series_id, raw_value, seq, step, logged_at, epoch, epoch, null from ingested.points
        union all
        select
            unnest([series_id, second_series_id, third_series_id]),
            unnest([raw_value, second_raw_value, third_raw_value]),
            seq, step, logged_at, epoch, epoch, null
        from ingested.triple_points
    )
)
group by series_id, epoch, step is null, logged_at is null
order by series_id;
