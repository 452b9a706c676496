"""A training step becomes a CUDA graph only if nothing in it waits for the device."""

import pytest
import torch
import torch.nn.functional as F

import mpgcn_fast
from benchmarks.harness import named_spec
from benchmarks.step_operations import count_operations
from mpgcn_fast.data.simulate_matches import write_matches
from mpgcn_fast.nn.classifier import Logits
from mpgcn_fast.training.config import Recipe
from mpgcn_fast.training.objective import Loss
from mpgcn_fast.training.step import Step

# These read a tensor's value, or give a shape that depends on one.
WAITING = {"aten::_local_scalar_dense", "aten::nonzero", "aten::masked_select", "aten::_unique2"}
SMALL = {"network.branch_widths": [32], "network.main_widths": [32], "network.main_strides": [1]}
WEIGHTED = {"train.class_weights": True, "train.label_smoothing": 0.1}
PEOPLE = {"train.person_loss": 1, "train.person_class_weights": True}
RECIPES = {
    "default": {"set": SMALL},
    "weighted": {"set": SMALL | WEIGHTED | PEOPLE},
    "unfused": {"set": SMALL | {"train.fused": False, "train.optimizer": "sgd"}},
    "girn": {"model": "girn", "width": "small", "set": WEIGHTED | {"train.solo": 0}},
    "continuous": {"width": "small"},
    "girn-solo": {"model": "girn", "width": "small", "set": PEOPLE | {"train.solo": 0.5}},
}


class Profiled(Exception):
    """Ends the run with the names of a step's operations."""


def in_optimizer(event):
    return event is not None and ("Optimizer.step" in event.name or in_optimizer(event.cpu_parent))


@pytest.mark.parametrize("recipe", RECIPES)
def test_no_operation_of_a_step_waits_for_the_device(recipe, rallies, tmp_path, monkeypatch):
    optimise = Step._optimise

    def profiled(*arguments):
        optimise(*arguments)  # what is made once may wait
        with torch.profiler.profile() as profile:
            optimise(*arguments)
        # On a CPU, torch's fused optimizers read their rate and step count.
        raise Profiled({event.name for event in profile.events() if not in_optimizer(event)})

    monkeypatch.setattr(Step, "_optimise", profiled)
    monkeypatch.setattr("mpgcn_fast.nn.continuous.is_worth_packing", lambda _: False)  # as a GPU
    data = write_matches(tmp_path / "data") if recipe == "continuous" else rallies
    with pytest.raises(Profiled) as ended:
        mpgcn_fast.train(data, output=tmp_path / "run", device="cpu", **RECIPES[recipe])
    (names,) = ended.value.args
    assert any("cross_entropy" in name for name in names)
    assert not names & WAITING


def test_a_step_at_the_papers_depth_keeps_to_its_budget_of_operations():
    counts = count_operations(named_spec("nba:4x2"))
    assert counts["pass attend"] == 9 and counts.total() <= 1000


@pytest.mark.parametrize("weights", [None, torch.tensor([0.5, 1, 4])])
def test_the_loss_is_torchs_mean(weights):
    logits = torch.randn(5, 3, generator=torch.Generator().manual_seed(0))
    labels = torch.tensor([0, 2, 2, 1, 0])
    ours = Loss(Recipe(label_smoothing=0.1), weights)(Logits(logits, None), labels, labels)
    torch.testing.assert_close(ours, F.cross_entropy(logits, labels, weights, label_smoothing=0.1))
