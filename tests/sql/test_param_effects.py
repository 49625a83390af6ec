import math
import random
from itertools import product

import optuna
import pytest


def add_run(store, run_id, loss, **params):
    store.valid(run_id, "loss", [loss])
    store.params(run_id, **params)


def test_a_grid_gives_means_intervals_and_omega_squared(store):
    for n, ((lr, base), dropout, (seed, luck)) in enumerate(
        product([("1e-3", 1.0), ("1e-2", 2.0)], [0, 0.5], [(1, -0.25), (2, 0.25)])
    ):
        noise = {"seed": seed, "output_dir": f"out{n}", "vocab": f"/data/{n}.txt", "study_name": f"try {n}"}
        spelling = lr if seed == 1 else float(lr)
        add_run(store, f"r{n}", base + luck, lr=spelling, wd=float(lr) / 10, dropout=dropout, bs=8, **noise)
    columns = (
        "name, numeric_value, n_runs, mean_value, ci95_high - mean_value, importance, is_best, moved_with"
    )
    found = store.rows(f"select {columns} from param_effects where name != 'wd'")
    # Sums of squares: 2 between and 0.5 within, so omega squared is (2 - 1/12) / (2.5 + 1/12).
    assert found == [
        ("lr", 0.001, 4, 1, 0.459347, 0.741935, True, ["wd"]),
        ("lr", 0.01, 4, 2, 0.459347, 0.741935, False, ["wd"]),
        ("dropout", 0, 4, 1.5, 1.02713, 0, True, []),
        ("dropout", 0.5, 4, 1.5, 1.02713, 0, True, []),
    ]


def test_continuous_values_are_binned_and_single_runs_prove_nothing(store):
    for n in range(1, 10):
        add_run(store, f"r{n}", float(n), lr=n / 10, warmup=100 - n, **({"momentum": n} if n < 3 else {}))
    for model in ("cnn", "vit"):
        store.run(model, experiment="pair")
        add_run(store, model, 1.0, model_name_or_path=f"hub/{model}")
    assert store.rows("select value, mean_value, moved_with from param_effects where name = 'lr'") == [
        ("0.1 to 0.3", 2, ["warmup"]),
        ("0.4 to 0.6", 5, ["warmup"]),
        ("0.7 to 0.9", 8, ["warmup"]),
    ]
    assert store.rows("select value, n_runs from param_effects where name = 'momentum'")[-1] == (None, 7)
    assert store.rows("select value, importance from param_effects where experiment = 'pair'") == [
        ("hub/cnn", None),
        ("hub/vit", None),
    ]


@pytest.mark.parametrize("seed", range(2))
def test_the_order_of_importance_is_optunas(store, seed):
    generator = random.Random(seed)
    weights = dict(
        zip(generator.sample(["lr", "dropout", "optimizer", "layers"], 4), [9, 4, 1.5, 0], strict=True)
    )

    def objective(trial):
        effects = {
            "lr": abs(math.log10(trial.suggest_float("lr", 1e-5, 1e-1, log=True)) + 3) / 2,
            "dropout": trial.suggest_float("dropout", 0, 1),
            "optimizer": 0.6 * (trial.suggest_categorical("optimizer", ["adam", "sgd"]) == "sgd"),
            "layers": trial.suggest_int("layers", 1, 5) / 5,
        }
        return sum(weights[name] * effect for name, effect in effects.items()) + generator.gauss(0, 0.1)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
    study.optimize(objective, n_trials=150)
    for trial in study.trials:
        add_run(store, f"trial_{trial.number}", trial.value, **trial.params)
    ours = store.column("select name from param_effects group by name order by max(importance) desc")
    theirs = list(optuna.importance.get_param_importances(study))
    assert ours[:2] == theirs[:2] == list(weights)[:2]
    assert store.column(
        f"select max(importance) < 0.05 from param_effects where name = '{[*weights][3]}'"
    ) == [True]
