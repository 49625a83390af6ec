-- Snapshots on disk that nothing is known to need. It spares those in `best_checkpoints` by any metric, the trainer's
-- best, the latest, any that cannot be placed in its run, and any that an average or a recorded score used or would
-- use. A run that selects no checkpoint on disk, is running or rests on a guess has none. Epochal never deletes them.
-- grain: checkpoint
-- kind: view
with snapshots as (
    select
        *,
        step = max(step) filter (not is_abandoned) over run
        or (step is null and epoch = max(epoch) filter (not is_abandoned) over run) as is_latest,
        -- A score's variant may name the weights, with or without their suffix unless that leaves only a number.
        '(^|[^a-z0-9])' || regexp_escape(regexp_replace(parse_filename(checkpoint_path), '^(\D.*)\.[a-z]+$', '\1'))
        || '(\D|$)' as name_pattern,
    from ingested.checkpoints
    where kind = 'snapshot' and size_bytes is not null and (step is not null or epoch is not null)
    window run as (partition by run_id)
),

-- A file whose values all repeat another's, such as a console beside its metrics file, decides nothing by its reading.
guessed as (
    select run_id from ingested.tracks
    where is_guess
    union
    select series.run_id
    from ingested.tracks
    inner join ingested.series on tracks.file_id = series.file_id and tracks.track_key = series.track_key
    inner join staged.series_totals on series.series_id = series_totals.series_id
    where tracks.has_guessed_reading and series_totals.n_loaded > 0
),

judged as (
    select best.run_id
    from main.best_checkpoints as best
    inner join derived.run_states on best.run_id = run_states.run_id
    anti join guessed on best.run_id = guessed.run_id
    where best.is_selected and best.checkpoint_status = 'on_disk' and run_states.status != 'running'
),

recorded as (
    select run_id, step, epoch, variant from staged.evaluation_points
    where variant != ''
    union
    select run_id, step, epoch, '' as variant from derived.scores
)

select
    snapshots.run_id,
    snapshots.checkpoint_path,
    snapshots.step,
    snapshots.epoch,
    snapshots.size_bytes, -- The bytes that deleting it would free.
    snapshots.is_abandoned,
from snapshots
inner join judged on snapshots.run_id = judged.run_id
inner join ingested.runs on snapshots.run_id = runs.run_id
anti join main.best_checkpoints as best
    on
        snapshots.run_id = best.run_id
        and not snapshots.is_abandoned
        and coalesce(snapshots.step = best.step, snapshots.epoch = best.epoch)
anti join derived.averaged_snapshots as averaged
    on snapshots.run_id = averaged.run_id and snapshots.checkpoint_path = averaged.checkpoint_path
anti join recorded
    on
        snapshots.run_id = recorded.run_id
        and (
            coalesce(snapshots.step = recorded.step, snapshots.epoch = recorded.epoch)
            or regexp_matches(recorded.variant, snapshots.name_pattern)
        )
where
    snapshots.is_latest is not true
    and (snapshots.step = runs.trainer_best_step) is not true
    and not regexp_matches(snapshots.checkpoint_path, '(best|last|latest|final)[^/]*$', 'i')
    -- One path can stand for two runs that share a directory, and the other may need it.
    and snapshots.checkpoint_path not in (
        select shared.checkpoint_path from ingested.checkpoints as shared
        where shared.size_bytes is not null
        group by shared.checkpoint_path
        having count(distinct shared.run_id) > 1
    )
