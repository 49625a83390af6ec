"""Two formats that record one curve."""

from tests.support.logs import losses, trainer_state

SCORES = [0.91, 0.82, 0.73, 0.64, 0.55, 0.46, 0.37]


def trained(number):
    return f"{{'loss': {3 / number:.4f}, 'learning_rate': 0.1, 'epoch': {number / 10}}}\n"


def evaluated(number):
    return f"{{'eval_loss': {SCORES[number - 1]}, 'eval_runtime': 1.5, 'epoch': {number / 10}}}\n"


def test_an_evaluation_that_a_resume_repeats_does_not_lengthen_the_curve(lab):
    first = [line(n) for n in range(1, 6) for line in (trained, evaluated)] + [trained(6), trained(7)]
    second = [evaluated(5)] + [line(n) for n in (6, 7) for line in (trained, evaluated)]
    lab.write("a/train.log", "".join(first + second))
    lab.write("a/trainer_state.json", trainer_state(losses(*SCORES[:6])))
    lab.refresh()
    assert lab.column("select value from metrics where raw_name = 'eval_loss' order by seq") == SCORES
