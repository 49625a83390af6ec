-- The primary metric stays at the level that it started from, or has fallen back to it.
-- grain: run that the rule has something to say about
-- kind: per-run table
with in_context as (
    select
        points.run_id,
        points.seq,
        points.step,
        points.n_points,
        points.value,
        lag(points.value) over in_order - points.value as to_previous,
        lead(points.value) over in_order - points.value as to_next,
    from derived.primary_samples as points
    where points.is_spread
    window in_order as (partition by points.run_id order by points.seq)
),

levels as (
    select
        points.run_id,
        arg_min(points.value, points.seq) as first_value,
        min(points.step) / nullif(max(points.step), 0) as unseen_share,
        -- A median, so that one bad evaluation at the end is not taken for a level.
        median(points.value) filter (points.seq > points.n_points - greatest(3, points.n_points // 10)) as last_level,
        -- How far a value usually stands out from both of its neighbours. A steady fall or rise adds nothing.
        median(
            (points.to_previous * points.to_next > 0)::int * least(abs(points.to_previous), abs(points.to_next))
        ) as scatter,
    from in_context as points
    group by points.run_id
),

fitting as (
    select run_id
    from derived.loss_windows
    where has_scale
    group by run_id
    having arg_max(mean_value, nth_window) < 0.95 * arg_min(mean_value, nth_window)
),

judged as (
    select
        standings.*,
        levels.* exclude (levels.run_id),
        totals.n_finite as n_values,
        -- Training gets on, and the first evaluation measured weights that had been trained already.
        fitting.run_id is not null and n_values <= standings.n_evaluations as may_have_learnt_early,
        -- What there was to gain: from 0.98, an accuracy can gain only 0.02.
        case
            when standings.sign = -1 and levels.first_value between 0.5 and 1 then 1 - levels.first_value
            else abs(levels.first_value)
        end as room,
        standings.sign * (levels.first_value - standings.best_value) as best_gain,
        greatest(
            thresholds.setting['learning_share'] * room,
            least(thresholds.setting['noise_factor'] * levels.scatter, 0.1 * room),
            0.1 * best_gain
        ) as margin,
        -- Insertions can start an error rate far above 100%, and losing them is not learning.
        standings.primary_metric in ('wer', 'cer', 'uer', 'per') and levels.last_level >= 90 as is_all_wrong,
        standings.sign * (levels.first_value - levels.last_level) <= margin as is_at_start,
        best_gain > 2 * margin and not (is_all_wrong and standings.best_value >= 90) as has_fallen_back,
    from derived.primary_standings as standings
    cross join derived.thresholds
    left join levels on standings.run_id = levels.run_id
    left join derived.evaluation_totals as totals on standings.primary_curve_id = totals.curve_id
    left join fitting on standings.run_id = fitting.run_id
)

select
    run_id,
    case
        when coalesce(n_values, 0) < 4 or last_level is null then 'It takes four finite validation results.'
        when unseen_share > 0.5 and not is_all_wrong then 'The validation results begin late in the training.'
        -- This is how early stopping ends a model that converges within its first epoch.
        when may_have_learnt_early and primary_metric = 'loss' and n_values < 8 and is_at_start and not has_fallen_back
            then 'It takes eight validation losses, or one from before training, to tell this from quick convergence.'
    end as excuse, -- Why it is not checked.
    'warning' as severity, -- How much it matters.
    case when excuse is null and has_fallen_back then best_step end as step, -- The step that it is about.
    case when excuse is null and has_fallen_back then best_epoch end as epoch, -- The epoch that it is about.
    printf('Validation %s began at %.5g', primary_metric, first_value) || case
        when has_fallen_back
            then
                printf(
                    ', reached %.5g at %s, and has fallen back to %.5g. See what happened after that.',
                    best_value, best_place, last_level
                )
        when may_have_learnt_early and not is_all_wrong
            then printf(
                ' and is at %.5g after %d evaluations, while the training loss falls. '
                || 'It learnt all that it could before the first one, or it only memorises.',
                last_level, n_values
            )
        else printf(
            ' and is at %.5g after %d evaluations. Check the learning rate, the labels and what is frozen.',
            last_level, n_values
        )
    end as message, -- The numbers, and what to do.
from judged
where excuse is not null or is_at_start or is_all_wrong
