-- The order of the boards: first those on which the most runs select their checkpoint, then the fullest.
-- grain: board and experiment, and one more for each board
-- kind: view
select
    board,
    experiment, -- The experiment whose runs are counted; NULL for all runs.
    bool_or(is_primary or split = 'train') as has_primary, -- It ranks some run's primary metric.
    row_number() over (
        partition by experiment order by count(*) filter (is_primary) desc, count(*) desc, board asc
    ) as place, -- 1 for the board to show first.
from main.leaderboard
group by grouping sets ((board, experiment), (board))
