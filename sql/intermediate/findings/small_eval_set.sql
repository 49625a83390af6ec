-- The primary dataset has too few examples to trust a small margin.
-- grain: run that the rule has something to say about
-- kind: view
select
    key_curves.run_id,
    if(sizes.n_examples is null, 'not_checked', 'warning') as severity, -- How much it matters.
    null::bigint as step, -- The step that it is about.
    null::integer as epoch, -- The epoch that it is about.
    if(sizes.n_examples is null, 'The log does not give the size of a validation set.', printf(
        'The validation set has %s%.0f examples, so small differences in %s are noise. '
        || 'Confirm the choice on a larger set.',
        if(sizes.n_logged is null, 'about ', ''), sizes.n_examples, key_curves.primary_metric
    )) as message, -- The numbers, and what to do.
from derived.key_curves
cross join derived.thresholds
left join derived.evaluation_sizes as sizes
    on
        key_curves.run_id = sizes.run_id
        and key_curves.primary_dataset = sizes.dataset
        and sizes.split = 'valid'
        and sizes.variant = ''
where sizes.n_examples is null or sizes.n_examples < thresholds.setting['small_eval_examples']
