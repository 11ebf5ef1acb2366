import pytest
import torch

from memewarden.config.recipe import Source, Stage, load_recipe
from memewarden.config.settings import Settings
from memewarden.models.runtime import Runtime
from memewarden.models.text_encoder import Lora
from memewarden.training import optimising, tuning
from memewarden.training.cache import FeatureCache
from memewarden.training.datasets import Datasets


@pytest.fixture
def recipe(tmp_path):
    rows = [
        f"{n} {word},{int(word == 'rain')},train" for n in range(12) for word in ("rain", "sun")
    ]
    (tmp_path / "t.csv").write_text("\n".join(["text,hate,split", *rows, "3 RAIN!,1,test"]))
    last_layer = r"encoder\.layer\.11\..*\.(q|v)"
    stage = Stage(sources=[Source(path="t.csv")], epochs=2, batch_size=8)
    small = {"stages": [stage], "modules": last_layer}
    return load_recipe("shipped").tuning.model_copy(update=small)


def test_an_interrupted_run_ends_with_the_weights_of_a_whole_one(tmp_path, recipe, monkeypatch):
    def tune(cache):
        runtime = Runtime.from_settings(Settings(cache_dir=tmp_path / cache, device="cpu"))
        return tuning.tune(recipe, Datasets(tmp_path), runtime, seed=0)

    def watch(steps, _):
        for step in steps:
            taken.append(step)
            if taken == [0, 1, 2, 3]:
                raise KeyboardInterrupt
            yield step

    whole, taken = tune("whole"), []
    monkeypatch.setattr(optimising, "CHECKPOINT_STEPS", 2)
    monkeypatch.setattr(optimising, "progress", watch)
    with pytest.raises(KeyboardInterrupt):
        tune("resumed")
    torch.testing.assert_close(tune("resumed"), whole)
    assert taken == [0, 1, 2, 3, 2, 3, 4, 5]
    assert all(weights.any() for weights in whole.values())


def test_a_text_that_any_source_holds_out_is_not_trained_on(tmp_path, recipe):
    batches = tuning.plan_batches(recipe.stages[0], Lora.of(recipe), Datasets(tmp_path), seed=0)
    texts = {variation.example.text for batch in batches for variation, _ in batch}
    assert len(texts) == 23
    assert "3 rain" not in texts


def test_the_cache_computes_each_result_once_across_runs(tmp_path):
    assert FeatureCache(tmp_path).get("ocr", b"picture", lambda: b"first") == b"first"
    assert FeatureCache(tmp_path).get("ocr", b"picture", lambda: b"second") == b"first"
    assert FeatureCache(tmp_path).get("other ocr", b"picture", lambda: b"third") == b"third"
