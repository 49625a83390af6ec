-- Each quantity that a run logged, joined over the files that hold it.
-- grain: run, split, dataset, variant, metric and grain
-- kind: per-run table
with totals as (
    select
        series.run_id,
        series.curve_id,
        series.split,
        series.dataset,
        series.variant,
        series.metric,
        series.grain,
        bool_and(series.is_summary) as is_summary,
        arg_min(series.direction, series.series_id) as direction,
        bool_or(series.is_unit_in_doubt) as is_unit_in_doubt,
        bool_or(series.may_be_cer) as may_be_cer,
        bool_or(series.is_teacher_forced) as is_teacher_forced,
        min(series.series_id) as logging_order, -- Lower for the curves that the run logged first.
        count(*) as n_series, -- Series that the curve is joined from.
        sum(series_totals.n_loaded)::bigint as n_points, -- Points in the curve, and so its last `seq`.
        max(series_totals.last_step) as last_step,
        max(series_totals.last_logged_epoch) as last_logged_epoch,
        min(series_totals.first_logged_at) as first_logged_at,
        max(series_totals.last_logged_at) as last_logged_at,
    from ingested.series
    inner join staged.series_totals on series.series_id = series_totals.series_id
    where series_totals.n_loaded > 0
    group by all
),

first_points as (
    select
        *,
        -- Lightning numbers its first update 0, so an evaluation logged after that one measured trained weights.
        source_line > min(source_line) filter (
            split = 'train' and step = 0 and logged_epoch = epoch
        ) over (partition by run_id, source_path) as follows_an_update,
        logged_at >= min(logged_at) filter (
            split = 'train' and metric = 'loss' and step = 0
        ) over (partition by run_id) as follows_a_loss,
    from staged.points
    where seq = 1
)

select
    totals.* exclude (totals.last_step),
    first_points.step as first_step, -- The step of the first point.
    first_points.epoch as first_epoch, -- Its epoch.
    first_points.source_path as first_source_path, -- Its file.
    totals.variant = '' and not totals.is_summary as is_own, -- One of the training's own curves: no variant or summary.
    regexp_matches(
        regexp_replace(totals.metric, '(^|_)[fg]loss[a-z0-9]*', '', 'g'), 'loss(es)?[0-9]*(_|$)|(^|_)nll(_|$)'
    ) as is_loss, -- A word of its name says so. `segloss` does, and `gloss` does not.
    case
        when totals.split = 'train' or (totals.variant != '' and totals.n_points = 1) then false
        -- A run that did not train has tested weights from elsewhere.
        when
            totals.split = 'test'
            and bool_and(totals.split != 'train' and coalesce(totals.last_step = 0, totals.n_points = 1))
                over (partition by totals.run_id)
            then false
        -- Scripts often give a tracker the epoch, counted from 0, as the step.
        when first_points.step = 0 and first_points.follows_a_loss and totals.last_step = totals.n_points - 1 then false
        -- A framework that has no epochs and numbers its first update 0 scores after that update.
        when first_points.step = 0 and runs.first_step = 0 and first_points.epoch is null then false
        when first_points.step is not null then first_points.step = 0 and first_points.follows_an_update is not true
        when first_points.logged_epoch = 0 and first_points.epoch = 1 then true
        else coalesce(first_points.epoch < runs.first_epoch, false)
    end as has_baseline, -- The first point is an evaluation before any training.
    -- The highest step after the baseline.
    if(has_baseline, nullif(totals.last_step, 0), totals.last_step) as last_step,
from totals
inner join ingested.runs on totals.run_id = runs.run_id
left join first_points on totals.curve_id = first_points.curve_id
