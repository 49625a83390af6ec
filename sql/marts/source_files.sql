-- The files that are or may be logs, and what became of each.
-- grain: file
-- kind: view
with counts as (
    select
        file_id,
        sum(n_loaded)::bigint as n_points,
        sum(n_duplicate) > 0 and sum(n_loaded + n_superseded) = 0 as is_duplicate,
    from staged.series_totals
    group by file_id
),

joins as (
    select
        file_id,
        string_agg(distinct joined_by, '; ' order by joined_by) as joined_by,
        bool_or(is_guess or has_guessed_reading) as is_guess,
    from ingested.tracks
    group by file_id
)

select
    files.source_path,
    files.format,
    -- `loaded`, `duplicate`, `unrecognised` or `failed`.
    case when files.status = 'loaded' and counts.is_duplicate then 'duplicate' else files.status end as status,
    case
        when files.status = 'loaded' and counts.is_duplicate
            then 'Every value is also in another file of the run, which counts instead.'
        else files.reason
    end as reason, -- Why it is not loaded, and what to do; or the error of a launch that logged no value.
    files.size_bytes,
    coalesce(counts.n_points, 0) as n_points, -- Rows of `metrics` that come from it.
    files.presence = 'gone' as is_missing, -- It has left the disk. Its points stay.
    (
        select coalesce(list(distinct tracks.run_id order by tracks.run_id), []) from ingested.tracks
        where tracks.file_id = files.file_id and tracks.run_id is not null
    ) as run_ids, -- The runs that it describes.
    files.root,
    files.modified_at,
    joins.joined_by, -- The rule that tied it to its run, in plain words; NULL if it is the run's only file.
    coalesce(joins.is_guess, false) as is_guess, -- That rule, or the way that it is read, is a guess.
from ingested.files
left join counts on files.file_id = counts.file_id
left join joins on files.file_id = joins.file_id
where files.status != 'ignored' and files.presence != 'overwritten'
qualify files.file_id = max(files.file_id) over (partition by files.source_path)
