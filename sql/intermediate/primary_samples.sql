-- Enough of each run's primary curve to judge its course: the last twelve values, and some hundreds spread evenly.
-- grain: sampled point of a primary curve
-- kind: per-run table
with primaries as (
    select curves.*
    from staged.curves
    inner join derived.key_curves on curves.curve_id = key_curves.primary_curve_id
)

select
    primaries.run_id,
    points.seq,
    points.step,
    points.value,
    primaries.n_points,
    primaries.has_baseline and points.seq = 1 as is_baseline, -- Measured before any training.
    points.seq > primaries.n_points - 12 as is_recent, -- One of the last twelve.
    (points.seq - 1) % (primaries.n_points // 500 + 1) = 0 as is_spread, -- One of those that are spread evenly.
from staged.points
inner join primaries on points.curve_id = primaries.curve_id
-- Sums of larger values overflow.
where points.split = 'valid' and (is_recent or is_spread) and abs(points.value) < 1e140
