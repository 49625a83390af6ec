import pytest

from pipeline.formats.generic.layout import GENERIC_LAYOUT
from tests.support.layouts import placed

EVALUATIONS = [(500, 1, {}), (1000, 2, {})]


@pytest.mark.parametrize(
    ("name", "position"),
    [
        ("checkpoints/step_1000.pt", (1000, None)),
        ("model_epoch02.pth", (None, 2)),
        ("ckpt/epoch=1-iter=500.safetensors", (500, 1)),
        ("weights/ckpt_1000.pt", (1000, None)),
        ("2.pt", (None, 2)),
        ("model_7.pt", (None, None)),
        ("resnet2.pt", (None, None)),
        ("model_lr1e-2.pt", (None, None)),
        ("best.pt", (None, None)),
        ("avg_epoch_2.pt", (None, None)),
    ],
)
def test_a_name_gives_the_position_or_none_is_invented(name, position, tmp_path):
    assert placed(GENERIC_LAYOUT, tmp_path, [name], EVALUATIONS) == {name: position}


def test_directories_count_and_optimizer_states_do_not(tmp_path):
    names = [
        "checkpoint-500/model.safetensors",
        "optimizer_step_500.pt",
        "data/shard.bin",
        "step_5/notes.txt",
    ]
    assert placed(GENERIC_LAYOUT, tmp_path, names, EVALUATIONS) == {"checkpoint-500": (500, None)}
