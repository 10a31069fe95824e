"""A quick share of what ./dev fuzz and ./dev mutate do at length."""

import subprocess

import pytest
from mutate import damaged, outcome
from support import MODELS, REPLAY, ROOT

CORPORA = sorted((ROOT / "tests" / "fuzz" / "corpus").iterdir())


@pytest.mark.parametrize("corpus", CORPORA, ids=lambda corpus: corpus.name)
def test_each_file_of_a_corpus_is_accepted_or_refused_as_its_name_says(corpus):
    names = sorted(path.name for path in corpus.iterdir())
    done = subprocess.run([REPLAY, corpus.name, *names], cwd=corpus, capture_output=True, text=True, check=False)
    assert done.stdout.splitlines() == [f"{name} {name.split('-')[0]}" for name in names], done.stderr
    assert done.returncode == 0


def test_damaged_models_get_an_answer_or_a_clear_error(tmp_path):
    outcomes = set()
    for seed, path in enumerate(sorted(MODELS.glob("*.onnx")) * 6):
        (tmp_path / "model.onnx").write_bytes(damaged(path, seed))
        result = outcome(tmp_path / "model.onnx", ["--effort", "quick"])
        assert result in (0, 1, 2, 3), f"seed {seed} of {path.name}"
        outcomes.add(result)
    assert {0, 2} <= outcomes
