import subprocess
import sys
from pathlib import Path

from tests.support.cli import Epochal

EXAMPLES = Path(__file__).parents[1] / "examples"


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_the_committed_lab_is_what_the_script_writes(tmp_path):
    subprocess.run([sys.executable, EXAMPLES / "make_examples.py", tmp_path], check=True)
    assert contents(tmp_path) == contents(EXAMPLES / "lab")


def test_the_lab_shows_what_its_readme_promises(lab):
    lab.refresh(EXAMPLES / "lab")
    table = Epochal(lab.warehouse)(
        "table", "--experiment=conformer", "--baseline=zero_shot", "--format=markdown"
    )
    assert table.stdout in (EXAMPLES.parent / "README.md").read_text(encoding="utf-8")
    frameworks = lab.query("select framework, count(*) from runs group by all order by all")
    assert frameworks == [("fairseq2", 7), ("huggingface", 2), ("nemo-manifest", 1), ("wenet", 2)]
    assert lab.column("select run_id from runs where n_attempts > 1") == ["conformer/large"]
    assert lab.column("select source_line from rejected_records") == [37]
    diverged = lab.column(
        "select run_id from findings where finding = 'diverged' and severity != 'not_checked'"
    )
    assert diverged == ["wav2vec2/lr5e-04_seed1"]
    assert lab.column("select n_runs from group_leaderboard where metric = 'wer' and n_runs > 1") == [3, 3]
    assert set(lab.column("select checkpoint_status from best_checkpoints where is_selected")) == {"on_disk"}
