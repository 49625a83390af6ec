-- Every value that the runs logged and that no later attempt replaced. Nothing is sampled.
-- grain: logged value
-- kind: view
select
    points.run_id,
    points.split,
    points.dataset,
    points.variant,
    points.metric,
    points.grain,
    points.seq,
    points.step,
    points.epoch,
    points.epoch - runs.first_epoch + 1 as nth_epoch, -- The epoch, shifted so that every framework's first is 1.
    points.logged_at,
    points.value,
    points.raw_name,
    points.raw_value,
    points.source_path,
    points.source_line,
    points.batch,
    points.is_summary,
from staged.points
inner join ingested.runs on points.run_id = runs.run_id
