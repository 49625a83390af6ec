-- The logged values that count, from the four tables that store them.
-- grain: logged value
-- kind: view
select * from ingested.detailed_points
union all by name
select * from ingested.slim_points
union all by name
select *, epoch as logged_epoch from (
    select series_id, seq, step, epoch, logged_at, raw_value, source_line from ingested.points
    union all
    select series_id, seq, step, epoch, logged_at, raw_value, source_line from ingested.triple_points
    union all
    select second_series_id, seq, step, epoch, logged_at, second_raw_value, source_line from ingested.triple_points
    union all
    select third_series_id, seq, step, epoch, logged_at, third_raw_value, source_line from ingested.triple_points
) as plain
