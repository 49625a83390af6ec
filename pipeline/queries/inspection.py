"""What `epochal inspect` asks of a warehouse that has stored tables and no models."""

from pipeline.store.read_points import LIVE_POINTS

_LIVE_POINTS = f"""
    live as (
        select series_id, count(*) as n_points, min(step) as first_step, max(step) as last_step,
            min(epoch) as first_epoch, max(epoch) as last_epoch
        from ({LIVE_POINTS})
        group by all
    )
"""
FILES = f"""
    with {_LIVE_POINTS},
    counts as (
        select file_id, sum(n_points)::bigint as n_points
        from ingested.series left join live using (series_id)
        group by all
    ),
    owners as (
        select file_id, string_agg(distinct run_id, ', ' order by run_id) as run_id,
            string_agg(distinct joined_by, '; ' order by joined_by) as joined_by,
            bool_or(is_guess or has_guessed_reading) as is_guess
        from ingested.tracks
        group by all
    )
    select source_path, status, format, run_id, coalesce(n_points, 0) as n_points,
        case
            when status = 'ignored' then 'nothing in it looks like training metrics'
            when status = 'loaded' and counts.file_id is not null and n_points is null
                then 'all of its values are repeated or replaced in other files'
            else coalesce(reason, $descriptions[format])
        end as why,
        joined_by, coalesce(is_guess, false) as is_guess
    from ingested.files left join counts using (file_id) left join owners using (file_id)
    order by status = 'ignored', source_path
"""
RUNS = """
    select run_id, framework, outcome,
        1 + (select count(*) from ingested.restarts as r where r.run_id = runs.run_id) as n_attempts,
        (select count(size_bytes) from ingested.checkpoints as c where c.run_id = runs.run_id)
            as n_checkpoints_on_disk,
        (select count(*) from ingested.params as p where p.run_id = runs.run_id) as n_params
    from ingested.runs
    order by run_id
"""
SERIES = f"""
    with {_LIVE_POINTS}
    select run_id, raw_name, split, dataset, variant, metric, direction, multiplier / divisor as scale, doubt,
        sum(n_points)::bigint as n_points, min(first_step) as first_step, max(last_step) as last_step,
        min(live.first_epoch) as first_epoch, max(last_epoch) as last_epoch
    from ingested.series join live using (series_id)
    group by all
    order by run_id, count(direction) = 0, min(series_id)
"""
REJECTIONS = """
    select source_path, source_line, rejections.reason, excerpt
    from ingested.rejections join ingested.files using (file_id)
    order by all
"""
