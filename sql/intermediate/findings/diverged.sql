-- The training loss ends non-finite or far above the level that it had reached, or a NaN crashed the run.
-- grain: run that the rule has something to say about
-- kind: per-run table
with smoothed as not materialized (
    select
        *,
        -- A moving `median` takes three times as long.
        list_median([mean_value, lag(mean_value) over run, lag(mean_value, 2) over run]) as level,
        abs(mean_value - lag(mean_value) over run) as movement,
    from derived.loss_windows
    window run as (partition by run_id order by nth_window)
),

shapes as (
    select
        run_id,
        bool_and(has_scale) as has_scale,
        arg_min(mean_value, nth_window) as first_level,
        min(level) as lowest_level,
        arg_max(level, nth_window) as last_level,
        arg_max(mean_value, nth_window) as last_mean,
        arg_max(last_value, nth_window) as last_value,
        median(movement) as noise,
        coalesce(max(nth_window) filter (n_finite = n_points), 0) as last_finite_window,
        coalesce(max(nth_window) filter (last_value != 0), 0) as last_nonzero_window,
    from smoothed
    group by run_id
),

nonfinite_validation as (
    select distinct curves.run_id
    from staged.curves
    inner join derived.evaluation_totals on curves.curve_id = evaluation_totals.curve_id
    where curves.is_own and curves.metric = 'loss' and not isfinite(evaluation_totals.last_value)
),

verdicts as (
    select
        shapes.*,
        thresholds.setting['diverged_factor'] as factor,
        shapes.last_level - shapes.lowest_level as rise,
        case
            when not isfinite(shapes.last_value) then 'nonfinite'
            when shapes.run_id in (select batches.run_id from derived.nonfinite_batches as batches) then 'skipped'
            -- The Hugging Face Trainer logs a NaN loss as zero.
            when
                shapes.last_value = 0
                and not isfinite(gradients.last_value)
                and (shapes.has_scale or gradients.n_points - gradients.n_finite > 1)
                then 'hidden'
            when shapes.last_value = 0 and nonfinite_validation.run_id is not null then 'hidden'
            when regexp_matches(runs.error, '(?i)\b(nan|inf)s?\b[^/._-]|\b(nan|inf)$|FloatingPointError|non-?finite')
                then 'crashed'
            when not shapes.has_scale then null
            when shapes.last_mean > factor ^ 2 * greatest(shapes.first_level, shapes.lowest_level + shapes.noise)
                then 'high'
            when
                least(shapes.last_level, shapes.last_mean) > factor * shapes.lowest_level
                and rise > thresholds.setting['noise_factor'] * shapes.noise
                and rise > (shapes.first_level - shapes.lowest_level) / 4
                then 'high'
        end as verdict,
    from shapes
    cross join derived.thresholds
    inner join ingested.runs on shapes.run_id = runs.run_id
    left join nonfinite_validation on shapes.run_id = nonfinite_validation.run_id
    left join derived.curve_windows as gradients
        on shapes.run_id = gradients.run_id and gradients.role = 'grad_norm' -- It has one window.
),

onsets as (
    select
        verdicts.run_id,
        case verdicts.verdict
            when 'nonfinite' then verdicts.last_finite_window
            when 'hidden' then verdicts.last_nonzero_window
            when 'high'
                then max(smoothed.nth_window) filter (smoothed.mean_value <= verdicts.factor * verdicts.lowest_level)
        end + 1 as nth_window,
    from verdicts
    inner join smoothed on verdicts.run_id = smoothed.run_id
    group by verdicts.run_id, verdicts.verdict, verdicts.last_finite_window, verdicts.last_nonzero_window
)

select
    runs.run_id,
    case
        when verdicts.run_id is null then 'The run logs no training loss.'
        when verdicts.verdict is null and loss_scales.has_partial_start
            then
                'The first loss is far below the second: either a running sum was divided before it was full, '
                || 'or the loss blew up at once. The rest does not diverge.'
    end as excuse, -- Why it is not checked.
    'error' as severity, -- How much it matters.
    coalesce(skipped.step, smoothed.first_nonfinite_step, smoothed.first_step) as step, -- The step that it is about.
    coalesce(skipped.epoch, smoothed.first_epoch) as epoch, -- The epoch that it is about.
    concat(
        case verdicts.verdict
            when 'nonfinite' then replace(printf('The loss became %g', abs(verdicts.last_value)), 'nan', 'NaN')
            when 'hidden' then 'Other values turned non-finite and the loss, which hides NaN as 0, fell to 0'
            when 'skipped' then 'The loss of single batches, which the running mean hides, turned non-finite'
            when 'crashed' then 'The run crashed on a NaN or an infinity'
            else printf('The loss, down to %.4g and now %.4g, blew up', verdicts.lowest_level, verdicts.last_mean)
        end,
        ' at step ' || coalesce(skipped.step, smoothed.first_nonfinite_step, smoothed.first_step),
        ' and did not recover. Resume from an earlier checkpoint with a lower learning rate or gradient clipping.'
    ) as message, -- The numbers, and what to do.
from ingested.runs
left join verdicts on runs.run_id = verdicts.run_id
left join derived.loss_scales on runs.run_id = loss_scales.run_id
left join derived.nonfinite_batches as skipped on runs.run_id = skipped.run_id and verdicts.verdict = 'skipped'
left join onsets on runs.run_id = onsets.run_id
left join smoothed on onsets.run_id = smoothed.run_id and onsets.nth_window = smoothed.nth_window
where excuse is not null or verdicts.verdict is not null
