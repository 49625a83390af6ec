-- Each validation and test curve, summed up without sorting it.
-- grain: validation or test curve
-- kind: per-run table
with lanes as (
    select
        points.curve_id,
        points.seq % settings.value::bigint as lane,
        settings.value as n_lanes,
        min(points.badness) as badness,
        min(if(points.seq <= 0.8::double * points.n_points, points.badness, null)) as early_badness,
        max(if(points.seq = points.n_points, points.value, null)) as last_value,
        count(if(isfinite(points.value), 1, null)) as n_finite,
        sum(if(isfinite(points.value), points.value, null)) as sum_value,
    from staged.evaluation_points as points
    inner join ingested.settings on settings.name = 'top_checkpoints'
    group by points.curve_id, lane, n_lanes
),

totals as (
    select
        curve_id,
        -- The top N are no worse than this `badness`: deal the points into N lanes, and take the worst of the lanes'
        -- bests.
        if(count(badness) = max(n_lanes), max(badness), 'infinity') as cutoff,
        min(early_badness) as early_badness,
        max(last_value) as last_value, -- The latest value, finite or not.
        sum(n_finite)::bigint as n_finite, -- Points that are neither NaN nor infinite.
        sum(sum_value order by lane) as sum_value, -- Their sum.
    from lanes
    group by curve_id
)

select
    curves.run_id,
    totals.* exclude (totals.early_badness),
    curves.n_points - curves.has_baseline::bigint as n_evaluations, -- Points after the baseline.
    -- The best in the first four fifths of the curve.
    if(curves.direction = 'min', totals.early_badness, -totals.early_badness) as early_best_value,
from totals
inner join staged.curves on totals.curve_id = curves.curve_id
