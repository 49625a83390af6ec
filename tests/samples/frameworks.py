"""Made-up runs of frameworks that write several files, each in its default layout."""

import json

from tests.samples.trackers import EVENT_FILE, START, event_file


def json_lines(entries, **options):
    return "".join(json.dumps(entry, **options) + "\n" for entry in entries).encode()


def table(rows, separator=","):
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, *([row.get(name, "") for name in names] for row in rows)]
    return "".join(separator.join(map(str, line)) + "\n" for line in lines).encode()


def first(files, name):
    return {name: files[name]} | files


def detectron2():
    """Two sets are scored, on training's own lines, and at the end one past the last iteration."""

    def scores(ap):
        return {"birds_val/bbox/AP": ap, "birds_val/bbox/APs": float("nan"), "bats_val/bbox/AP": 1 - ap}

    def training(step):
        timing = {"data_time": 0.125, "eta_seconds": 60.0 - step, "time": 0.5}
        return {"total_loss": 3 - step / 32, "fast_rcnn/cls_accuracy": 0.875, "lr": 0.25} | timing

    calls = [(19, training(19) | scores(0.25)), (39, training(39) | scores(0.5)), (59, training(59))]
    calls.append((60, scores(0.75)))
    return {
        "output/metrics.json": json_lines((v | {"iteration": s} for s, v in calls), sort_keys=True),
        f"output/{EVENT_FILE}": event_file(*calls),
        "output/config.yaml": b"SOLVER:\n  BASE_LR: 0.25\n  MAX_ITER: 60\n",
        "output/model_0000039.pth": b"weights",
        "output/model_final.pth": b"weights",
    }


def dvclive():
    def metric(name, values):
        rows = [{"step": step, name.rpartition("/")[2]: value} for step, value in values.items()]
        return {f"dvclive/plots/metrics/{name}.tsv": table(rows, "\t")}

    return {
        **metric("val/f1", {19: 0.5, 39: 0.75, 59: 0.625}),
        **metric("train/step/f1", {9: 0.125, 19: 0.25, 29: 0.5, 39: 0.625, 49: 0.875, 59: 1.0}),
        **metric("train/epoch/f1", {19: 0.1875, 39: 0.5625, 59: 0.9375}),
        **metric("epoch", {9: 0, 19: 0, 29: 1, 39: 1, 49: 2, 59: 2}),
        "dvclive/params.yaml": b"width: 64\n",
    }


def catboost():
    """With two evaluation sets, and a metric whose name does not tell its direction."""
    name = "Quantile:alpha=0.3"
    learnt = [{name: value} for value in (0.75, 0.5, 0.375, 0.25)]
    earlier = [{f"{name}:0": value} for value in (0.875, 0.25, 0.5, 0.625)]
    last = [{name: value} for value in (0.9375, 0.6875, 0.4375, 0.5625)]

    def numbered(*parts):
        rows = zip(*parts, strict=True)
        return table([{"iter": i} | row[0] | row[-1] for i, row in enumerate(rows)], "\t")

    scored = [{"best_value": "Min", "name": name}]
    meta = json.dumps(
        {"test_metrics": scored, "learn_metrics": scored, "iteration_count": 4}, separators=(",", ":")
    )
    return {
        "catboost_info/test_error.tsv": numbered(earlier, last),
        "catboost_info/learn_error.tsv": numbered(learnt),
        "catboost_info/time_left.tsv": numbered([{"Passed": 500 * i, "Remaining": 9} for i in range(4)]),
        "catboost_info/catboost_training.json": f'{{\n"meta":{meta},\n"iterations":[\n]}}'.encode(),
        "catboost_info/learn/events.out.tfevents": event_file(*enumerate(learnt)),
        "catboost_info/test/events.out.tfevents": event_file(*enumerate(earlier)),
        "catboost_info/test1/events.out.tfevents": event_file(*enumerate(last)),
    }


def ray():
    """A healthy policy, whose loss grows with its reward. Every second result is saved."""
    results = [
        {
            "episode_reward_mean": 2.5 * i,
            "evaluation/episode_reward_mean": 30.0 - abs(i - 8),
            "info/learner/total_loss": 0.5 * i * i,
            "timesteps_total": 500 * i,
            "checkpoint_dir_name": None if i % 2 else f"checkpoint_{i // 2 - 1:06d}",
            "done": False,
            "training_iteration": i,
            "trial_id": "12345_00000",
            "date": "2023-11-14_22-13-20",
            "timestamp": START + i,
            "time_total_s": 1.5 * i,
            "pid": 77,
        }
        for i in range(1, 17)
    ]
    tags = ("episode_reward_mean", "evaluation/episode_reward_mean", "info/learner/total_loss")
    calls = [(r["timesteps_total"], {f"ray/tune/{tag}": r[tag] for tag in tags}) for r in results]
    rows = [
        r | {"checkpoint_dir_name": r["checkpoint_dir_name"] or "", "config/env/size": -1} for r in results
    ]
    return {
        "trial/progress.csv": table(rows),
        "trial/result.json": json_lines(r | {"config": {"env": {"size": -1}}} for r in results),
        f"trial/{EVENT_FILE}": event_file(*calls),
        **{f"trial/checkpoint_{i:06d}/algorithm_state.pkl": b"weights" for i in range(8)},
    }


def stable_baselines():
    """As the RL Zoo lays it out."""
    rows = []
    for i, reward in enumerate((11.5, 40.5, 40.5, 22.5), 1):
        rows.append({"rollout/ep_rew_mean": 7.5 * i, "train/loss": 1.5**i, "time/total_timesteps": 900 * i})
        rows.append({"eval/mean_reward": reward, "time/total_timesteps": 1000 * i})
    return {
        "Pole-v1_1/progress.csv": table(rows),
        "Pole-v1_1/progress.json": json_lines(rows),
        "Pole-v1_1/best_model.zip": b"weights",
        "Pole-v1_1/rl_model_4000_steps.zip": b"weights",
        "Pole-v1_1/Pole-v1/args.yml": (
            b"!!python/object/apply:collections.OrderedDict\n- - - algo\n    - ppo\n  - - seed\n    - 7\n"
        ),
    }


SAMPLES = {
    "detectron2": detectron2,
    "dvclive": dvclive,
    "catboost": catboost,
    "catboost-description": lambda: first(catboost(), "catboost_info/catboost_training.json"),
    "ray-progress": ray,
    "ray-results": lambda: first(ray(), "trial/result.json"),
    "sb3-csv": stable_baselines,
    "sb3-jsonl": lambda: first(stable_baselines(), "Pole-v1_1/progress.json"),
}
