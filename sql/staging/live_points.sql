-- The logged values that count, from both of the tables that store them.
-- grain: logged value
-- kind: view
with stored as (
    select
        series_id,
        seq,
        step,
        epoch,
        logged_at,
        raw_value,
        source_line,
        logged_epoch,
        batch,
    from ingested.detailed_points
    union all
    select
        series_id,
        seq,
        step,
        epoch,
        logged_at,
        raw_value,
        source_line,
        epoch as logged_epoch,
        null as batch,
    from ingested.points
)

select
    series_id,
    seq,
    step,
    epoch,
    logged_at,
    raw_value,
    source_line,
    logged_epoch,
    batch,
from stored
