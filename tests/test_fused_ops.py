"""The fused training ops, on the CPU, in the CUDA emulator and on a GPU."""

import copy
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from mpgcn_fast import MpgcnError, nn
from mpgcn_fast.graph import build_graph
from mpgcn_fast.native import cpu_has_bf16, native
from mpgcn_fast.nn.fused import kernels, usable
from mpgcn_fast.nn.self_check import check_fused_ops
from mpgcn_fast.nn.storage import from_stored
from mpgcn_fast.skeleton import Layout
from tests.cases import LAYOUTS, Case, narrow
from tests.conftest import EMULATOR, need_gpu
from tests.continuous import model_of, scene
from tests.goldens import NAMES, golden, relative_error
from tests.test_modules import gradient_errors, tensors

GROUPS = [0, 1, 1, 2, 0, 3, 3, 3, 3, 3, 4, 2, 2, 5, 5]
CPU_SETS = [name for name, kind, runs in native().instruction_sets() if runs and kind == "fp32"]


def graph(links="pairwise", **options):
    return build_graph(Layout.of("box"), 3, links, **options)


# name: (module, channels in, frames)
STAGES = {
    "graph": (lambda: nn.PanoramicGraphConv(graph(), 64, 64), 64, 5),
    "graph-widening": (lambda: nn.PanoramicGraphConv(graph("full"), 6, 96), 6, 7),
    "graph-hops": (lambda: nn.PanoramicGraphConv(graph("none", partitions="hops"), 40, 32), 40, 1),
    "graph-widest": (
        lambda: nn.PanoramicGraphConv(graph(partitions="centripetal"), 512, 512),
        512,
        2,
    ),
    "temporal": (lambda: nn.MultiScaleTemporalConv(64), 64, 9),
    "temporal-one-frame": (lambda: nn.MultiScaleTemporalConv(32), 32, 1),
    "temporal-odd-stride": (lambda: nn.MultiScaleTemporalConv(96, 2), 96, 7),
    "temporal-even-stride": (lambda: nn.MultiScaleTemporalConv(32, 2), 32, 4),
    "attention": (lambda: nn.PersonAttention(GROUPS, 64, 2), 64, 6),
}


@pytest.fixture(params=[*CPU_SETS, EMULATOR, pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    if request.param == "gpu":
        need_gpu()
        return torch.device("cuda", 0)
    if request.param == "emulator":
        request.getfixturevalue("emulator")
        monkeypatch.setattr(kernels, "cuda_target", lambda tensor: (0, 0))
        monkeypatch.setattr(usable, "cpu_has_bf16", lambda: True)  # the products are torch's
        monkeypatch.setattr(usable, "_usable", {})
    else:
        monkeypatch.setenv("MPGCN_ISA", request.param)
        request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
        torch.set_num_threads(2)  # a parallel worker has one, and the passes must share out work
    return torch.device("cpu")


class Recorder(TorchDispatchMode):
    """Notes each call of one of our ops."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "mpgcn":
            self.calls.append((op, args))
        return op(*args, **kwargs or {})


def make_stage(name, device, dtype=torch.float32):
    torch.manual_seed(0)
    make, width, frames = STAGES[name]
    stage = make()
    with torch.no_grad():
        for parameter in stage.parameters():
            if parameter.ndim == 1:
                parameter.normal_(0.5, 0.5)
    return stage.to(device), torch.randn(3, frames, 15, width).to(device, dtype)


def results(stage, x):
    x = x.detach().requires_grad_()
    out = stage(x)
    grad = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).bfloat16()
    out.backward(grad.to(out))
    found = {"out": out, "x": x.grad} | {name: p.grad for name, p in stage.named_parameters()}
    return found | {
        name: b for name, b in stage.state_dict().items() if "running" in name or "tracked" in name
    }


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=["fp32", "bf16"])
@pytest.mark.parametrize("name", STAGES)
def test_outputs_gradients_and_statistics_match_float64(device, name, dtype, request):
    where = request.node.callspec.params["device"]
    if (
        dtype == torch.bfloat16
        and where in CPU_SETS
        and not (where == CPU_SETS[0] and cpu_has_bf16())
    ):
        pytest.skip("bf16 needs AVX-512 BF16")
    stage, x = make_stage(name, device, dtype)
    wanted = results(copy.deepcopy(stage).double(), x.double())
    stage.fused_type(x)  # on a GPU, the self-check runs first
    with Recorder() as recorder:
        found = results(stage, x)
    assert recorder.calls and found["out"].dtype == dtype
    # In bf16 a few ReLUs and peaks flip, and each flip changes a gradient outright.
    forward, backward = (1e-5, 1e-4) if dtype == torch.float32 else (1e-2, 0.15)
    for key, exact in wanted.items():
        if exact.double().norm() < 1e-9:  # a bias before a norm, or a tap that reaches no frame
            assert found[key].double().norm() < 1e-3, key
        else:
            is_forward = key == "out" or "running" in key
            assert relative_error(found[key], exact) < (forward if is_forward else backward), key


@pytest.mark.parametrize(
    "device", [CPU_SETS[0], pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
@pytest.mark.parametrize(
    "name", ["graph", "graph-widening", "temporal", "temporal-odd-stride", "attention"]
)
def test_opcheck(device, name):
    stage, x = make_stage(name, device)
    stage.fused_type(x)
    with Recorder() as recorder:
        results(stage, x)
    (forward, (x, vector, *constants)), (backward, arguments) = recorder.calls
    # The op that has a gradient calls the one that was recorded.
    whole = getattr(torch.ops.mpgcn, forward.name()[len("mpgcn::") : -len("_forward")]).default
    x, vector = (tensor.detach().requires_grad_() for tensor in (x, vector))
    detached = tree_map_only(torch.Tensor, torch.Tensor.detach, arguments)
    for op, given in ((whole, (x, [vector], *constants)), (backward, detached)):
        assert set(torch.library.opcheck(op, given).values()) == {"SUCCESS"}


@pytest.mark.parametrize(
    ("device", "name"),
    [(CPU_SETS[0], name) for name in NAMES]
    + [pytest.param("gpu", name, marks=pytest.mark.gpu) for name in NAMES]
    + [pytest.param("emulator", "volleyball", marks=pytest.mark.slow)],
    indirect=["device"],
)
def test_the_goldens_loss_and_gradients(device, name):
    gold = golden(name)
    errors, edge_error = gradient_errors(
        gold.module().to(device), gold, tensors(gold, device=device)
    )
    assert np.median(errors) < 1e-3 and edge_error < 1e-2


@pytest.mark.parametrize(
    "device", [EMULATOR, pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
@pytest.mark.parametrize("name", ["points", "boxes"])
def test_a_continuous_models_gradients_on_cuda(device, name):
    model = model_of(name)
    batch = [torch.from_numpy(array)[None].to(device) for array in scene(model.spec, 24, people=3)]

    def gradients(fused):
        torch.manual_seed(0)  # training hides some input channels
        module = from_stored(model).to(device).train()
        with nn.fused_ops(fused):
            sum(
                each.square().sum() for each in module.logits(*batch) if each is not None
            ).backward()
        return torch.cat([parameter.grad.flatten() for parameter in module.parameters()])

    wanted = gradients(False)
    assert 0 < (gradients(True) - wanted).norm() < 1e-2 * wanted.norm()


def assert_same_but_for_flips(errors):
    """In about one batch in three, rounding flips a ReLU, which moves every gradient before it."""
    assert min(errors) < 1e-4 and max(errors) < 2e-2, errors


def trained_once(model, inputs):
    with Recorder() as recorder:
        model(*inputs).square().sum().backward()
    grads = torch.cat([parameter.grad.flatten() for parameter in model.parameters()])
    running = torch.cat([b for name, b in model.named_buffers() if "running" in name])
    return grads, running, len(recorder.calls)


@pytest.mark.parametrize(
    "device", [CPU_SETS[0], EMULATOR, pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
@pytest.mark.parametrize("attention", ["people", "parts"])
def test_branches_side_by_side_match_float64(device, attention):
    widths = {"branch_widths": (96, 32), "main_widths": (32,), "main_strides": (2,)}
    case = Case(narrow(5, 2, LAYOUTS[1], attention=attention, reduction=2, **widths), 4)
    errors = []
    for clips in (slice(2), slice(2, 4), slice(3)):
        model = copy.deepcopy(case.module).to(device).train()
        inputs = [x[clips].to(device) for x in case.tensors()]
        *wanted, _ = trained_once(copy.deepcopy(model).double(), [x.double() for x in inputs])
        model.main[0].spatial.fused_type(inputs[0])  # on a GPU, the self-check runs first
        grads, running, calls = trained_once(model, inputs)
        assert calls == 2 * 3 * 3  # each way, for the stages of three blocks deep
        assert relative_error(running, wanted[1]) < 1e-5
        errors.append(relative_error(grads, wanted[0]))
    assert_same_but_for_flips(errors)


@pytest.mark.parametrize("path", ["branches.1", "branches.1.0", "branches.1.0.temporal"])
def test_a_hook_in_a_branch_is_called(path):
    case, hook = Case(narrow()), Mock(return_value=None)
    plain, hooked = (copy.deepcopy(case.module).train() for _ in range(2))
    hooked.get_submodule(path).register_forward_hook(hook)
    found, wanted = (trained_once(model, case.tensors())[0] for model in (hooked, plain))
    assert hook.call_count == 1 and relative_error(found, wanted) < 2e-2


def test_large_tensors_come_from_the_cache_and_give_the_same_bits(monkeypatch):
    stage, x = make_stage("graph-widening", "cpu")
    wanted = results(copy.deepcopy(stage), x)
    monkeypatch.setattr(kernels, "LEAST_CACHED_BYTES", 1)
    for _ in range(2):
        found = results(copy.deepcopy(stage), x)
        assert all(torch.equal(found[key], wanted[key]) for key in wanted)
    nn.empty_cache()
    assert torch.equal(found["out"], wanted["out"])


@pytest.mark.parametrize(
    "device", [CPU_SETS[0], pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
@pytest.mark.parametrize("mixed", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_compile_in_one_graph_and_autocast(device, mixed):
    if mixed and device.type == "cpu" and not cpu_has_bf16():
        pytest.skip("bf16 needs AVX-512 BF16")
    case = Case(narrow(streams=("bone",), main_widths=(64,), main_strides=(2,)), 4)
    inputs = [tensor.to(device) for tensor in case.tensors()]
    eager, traced = (copy.deepcopy(case.module).to(device).train() for _ in range(2))
    for model in (torch.compile(traced, fullgraph=True), eager):
        with torch.autocast(device.type, torch.bfloat16, mixed):
            logits = model(*inputs)
        logits.float().square().sum().backward()
    assert logits.dtype == (torch.bfloat16 if mixed else torch.float32)
    found, wanted = (torch.cat([p.grad.flatten() for p in m.parameters()]) for m in (traced, eager))
    assert relative_error(found, wanted) < (0.03 if mixed else 1e-3)
    found, wanted = (m.main[0].temporal.norm.running_var for m in (traced, eager))
    assert relative_error(found, wanted) < 1e-2


def is_fused(stage, x):
    with Recorder() as recorder:
        stage(x)
    return bool(recorder.calls)


def test_where_the_fused_ops_do_not_apply():
    stage, x = make_stage("temporal", "cpu")
    assert is_fused(stage, x)
    with nn.fused_ops(False):
        assert not is_fused(stage, x)
    stage.project_norm.eval()
    assert not is_fused(stage, x)
    assert not is_fused(nn.MultiScaleTemporalConv(20), x[..., :20])


@pytest.mark.parametrize("name", ["graph-widening", "temporal-odd-stride", "attention"])
def test_any_frozen_or_replaced_norm_runs_as_itself(name):
    stage, x = make_stage(name, "cpu")
    paths = [path for path, each in stage.named_modules() if isinstance(each, torch.nn.BatchNorm1d)]
    assert len(paths) >= 2
    for path in paths:
        frozen, replaced = copy.deepcopy(stage), copy.deepcopy(stage)
        norm = frozen.get_submodule(path).eval()
        other = torch.nn.LayerNorm(norm.num_features)
        other.num_features = norm.num_features
        parent, _, child = path.rpartition(".")
        setattr(replaced.get_submodule(parent), child, other)
        assert not is_fused(frozen, x) and not is_fused(replaced, x), path


def test_a_gpu_is_checked_on_first_use_until_it_passes(monkeypatch):
    assert [check_fused_ops] == usable.GPU_CHECKS
    gpu, check = torch.device("cuda", 0), Mock(side_effect=[MpgcnError("failed"), None])
    monkeypatch.setattr(usable, "GPU_CHECKS", [check])
    monkeypatch.setattr(usable, "_usable", {})
    monkeypatch.setattr(usable, "cuda_obstacle", lambda index: None)
    with pytest.raises(MpgcnError, match="failed"):
        usable.is_usable(gpu, torch.float32)
    for device in (gpu, gpu, torch.device("cpu")):
        assert usable.is_usable(device, torch.float32)
    assert check.call_count == 2


def test_a_wrong_shape_never_reaches_a_kernel():
    for name in ("graph", "attention"):
        stage, x = make_stage(name, "cpu")
        with pytest.raises(
            MpgcnError, match=r"shape \[batch, frames, 15, 64\], got \[3, \d, 14, 64\]"
        ):
            stage(x[:, :, :14])


def test_the_self_check_passes_sound_kernels_and_stops_broken_ones(device, monkeypatch):
    state = torch.get_rng_state()
    check_fused_ops(device, torch.float32)
    assert torch.equal(state, torch.get_rng_state())
    monkeypatch.setattr("mpgcn_fast.nn.fused.norm.rows_of", lambda x: x.shape[:3].numel() * 1.3)
    with pytest.raises(MpgcnError, match="failed their check"):
        check_fused_ops(device, torch.float32)


@pytest.mark.parametrize("device", [EMULATOR], indirect=True)
def test_the_self_check_has_room_for_bf16(device, monkeypatch):
    monkeypatch.setattr("mpgcn_fast.nn.self_check.TOLERANCE", {torch.bfloat16: 0.15})
    assert check_fused_ops(device, torch.bfloat16) is None
