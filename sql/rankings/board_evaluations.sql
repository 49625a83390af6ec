-- Each run's validation values on each board, best first. Filter by step or epoch for the best within a budget.
-- grain: validation value of a quality metric
-- kind: view
select
    leaderboard.board,
    points.run_id,
    leaderboard.is_primary,
    points.step,
    points.epoch - runs.first_epoch + 1 as nth_epoch, -- The epoch, shifted so that every framework's first is 1.
    case when points.badness is not null then points.value end as value, -- NULL for NaN, infinity or a baseline.
    -- 1 for the run's best value on the board; ties go to the earlier evaluation.
    row_number() over (partition by points.run_id, points.curve_id order by points.badness, points.seq) as rank,
from staged.evaluation_points as points
inner join ingested.runs on points.run_id = runs.run_id
inner join main.leaderboard
    on
        points.run_id = leaderboard.run_id
        and points.dataset = leaderboard.dataset
        and points.metric = leaderboard.metric
where points.split = 'valid' and points.variant = '' and leaderboard.split = 'valid' and leaderboard.variant = ''
