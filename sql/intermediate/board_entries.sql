-- What the leaderboard needs of each run, and no more, so that a run which only trains on leaves it as it is.
-- grain: run, split, dataset, variant and metric
-- kind: per-run table
with scores as (
    select * from derived.scores
    union all by name
    select * from derived.training_scores
)

select
    curves.run_id,
    runs.experiment,
    runs.task,
    runs.framework,
    curves.split,
    curves.dataset,
    curves.variant,
    curves.metric,
    curves.direction,
    curves.is_teacher_forced,
    curves.may_be_cer,
    curves.is_unit_in_doubt,
    scores.value,
    scores.last_value,
    scores.step,
    scores.epoch,
    scores.checkpoint_path,
    case
        when scores.value is not null then null
        when scores.n_finite = 0 then 'no finite value'
        when curves.split = 'test' and scores.seq is not null then 'the value that counts is not finite'
        else 'no finite value after the baseline'
    end as why_unranked, -- NULL if it has a value.
    sizes.n_logged,
    decodings.decoding_id,
    decodings.n_tokens,
    decodings.references_digest,
    decodings.caveat as decoding_caveat, -- Why to be careful with its decoding.
    -- The data that its settings name. NULL for a configured dataset, which is the user's word that sets are the same.
    if(curves.dataset = runs.named_dataset, null, evaluation_data.data_names) as data_names,
    if(curves.dataset = runs.named_dataset, null, evaluation_data.settings) as data_settings, -- Those settings.
    -- Runs that share any of these, or a group, are taken to share their evaluation set.
    [
        'data ' || evaluation_data.data_names::varchar,
        'references ' || decodings.references_digest,
        'size ' || sizes.n_logged,
        'sweep ' || run_recipes.sweep_recipe || runs.experiment
    ] as own_signs,
    (
        select string_agg(guesses.caveat, '; ' order by guesses.caveat) from derived.guesses
        where guesses.curve_id = curves.curve_id
    ) as guess, -- The guesses that could change its rank.
    -- Of the run's primary metric and dataset. With no validation, a training curve that is ranked stands for the run.
    coalesce(curves.curve_id = key_curves.primary_curve_id, curves.split = 'train') as is_primary,
    concat(
        nullif(runs.task, '') || ': ',
        curves.split || ' ' || curves.metric,
        ' on ' || nullif(curves.dataset, ''),
        ' [' || nullif(curves.variant, '') || ']',
        if(curves.is_teacher_forced, ' (teacher-forced)', ''),
        if(curves.is_loss, ' (' || runs.framework || ')', '')
    ) as title, -- Its board's name, without the direction.
    -- The value, signed so that lower is better. Twelve digits, so that converting a unit cannot break a tie.
    printf('%.12g', if(curves.direction = 'min', scores.value, -scores.value))::double as badness,
from scores
inner join staged.curves on scores.curve_id = curves.curve_id
inner join ingested.runs on curves.run_id = runs.run_id
inner join derived.key_curves on curves.run_id = key_curves.run_id
left join derived.run_recipes on curves.run_id = run_recipes.run_id
left join derived.evaluation_data on curves.run_id = evaluation_data.run_id and curves.split = evaluation_data.split
left join derived.decodings on curves.curve_id = decodings.curve_id
left join derived.evaluation_sizes as sizes
    on
        curves.run_id = sizes.run_id
        and curves.split = sizes.split
        and curves.dataset = sizes.dataset
        and curves.variant = sizes.variant
where curves.direction is not null and not runs.is_hidden
