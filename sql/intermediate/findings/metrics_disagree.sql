-- Another validation metric is best at another evaluation, and each metric is clearly worse at the other's best.
-- grain: run that the rule has something to say about
-- kind: per-run table
with rivals as (
    select
        best.*,
        curves.metric,
        curves.logging_order,
    from staged.curves
    inner join derived.key_curves on curves.run_id = key_curves.run_id and curves.dataset = key_curves.primary_dataset
    inner join derived.ranked_evaluations as best on curves.curve_id = best.curve_id and best.rank = 1
    where
        curves.is_own
        and curves.curve_id != key_curves.primary_curve_id
        -- Parts of a loss, halves of a trade-off and scores of one class or size are expected to disagree.
        and (curves.metric = 'loss' or not curves.is_loss)
        and not regexp_matches(
            curves.metric, '(^|_)(precision|recall|sensitivity|specificity|class(es|wise)?)[0-9]*(_|$)|_[sml]$'
        )
),

compared as (
    select
        rivals.*,
        other.value as value_at_primary_best,
        own.value as primary_value,
        least(
            abs(other.value - rivals.value) / abs(rivals.value),
            abs(own.value - standings.best_value) / abs(standings.best_value)
        ) > thresholds.setting['disagree_share']
        and other.value != rivals.value
        and own.value != standings.best_value as disagrees,
    from rivals
    cross join derived.thresholds
    inner join derived.primary_standings as standings on rivals.run_id = standings.run_id
    inner join staged.evaluation_points as other
        on
            rivals.run_id = other.run_id
            and rivals.curve_id = other.curve_id
            and coalesce(standings.best_step, standings.best_seq) = coalesce(other.step, other.seq)
            and standings.best_epoch is not distinct from other.epoch
    inner join staged.evaluation_points as own
        on
            rivals.run_id = own.run_id
            and standings.primary_curve_id = own.curve_id
            and coalesce(rivals.step, rivals.seq) = coalesce(own.step, own.seq)
            and rivals.epoch is not distinct from own.epoch
    where standings.n_evaluations > 1
    qualify row_number() over (partition by rivals.run_id order by disagrees desc, rivals.logging_order asc) = 1
)

select
    standings.run_id,
    -- Why it is not checked.
    case when compared.disagrees is null then 'It takes two validation metrics, each with two results.' end as excuse,
    'warning' as severity, -- How much it matters.
    compared.step, -- The step that it is about.
    compared.epoch, -- The epoch that it is about.
    printf(
        'Validation %s is best at %s (%.5g, with %s %.5g), but %s at %s (%.5g, with %s %.5g). '
        || 'Decide which matters and set primary_metric.',
        standings.primary_metric, standings.best_place, standings.best_value,
        compared.metric, compared.value_at_primary_best,
        compared.metric, compared.place, compared.value, standings.primary_metric, compared.primary_value
    ) as message, -- The numbers, and what to do.
from derived.primary_standings as standings
left join compared on standings.run_id = compared.run_id
where compared.disagrees is not false
