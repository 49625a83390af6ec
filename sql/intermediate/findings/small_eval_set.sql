-- The primary dataset has too few examples to trust a small margin.
-- grain: run that the rule has something to say about
-- kind: per-run table
select
    key_curves.run_id,
    -- Why it is not checked.
    case when sizes.n_examples is null then 'The log does not give the size of a validation set.' end as excuse,
    'warning' as severity, -- How much it matters.
    printf(
        'The validation set has %s%.0f examples, so small differences in %s are noise. '
        || 'Confirm the choice on a larger set.',
        case when sizes.n_logged is null then 'about ' else '' end, sizes.n_examples, key_curves.primary_metric
    ) as message, -- The numbers, and what to do.
from derived.key_curves
cross join derived.thresholds
left join derived.evaluation_sizes as sizes
    on
        key_curves.run_id = sizes.run_id
        and key_curves.primary_dataset = sizes.dataset
        and sizes.split = 'valid'
        and sizes.variant = ''
where excuse is not null or sizes.n_examples < thresholds.setting['small_eval_examples']
