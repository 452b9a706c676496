"""The CUDA engine. A test that takes `cuda` runs in the emulator, and on a GPU if there is one."""

import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings

from mpgcn_fast import Clip, MpgcnError, Recognizer
from mpgcn_fast.engines.native_engine import proven_plan
from mpgcn_fast.lowering.plan import build_plan
from mpgcn_fast.native import native
from tests.cases import LAYOUTS, ODD_SHAPES, Case, narrow, specs
from tests.conftest import need_gpu
from tests.goldens import NAMES, golden, relative_error


def check_golden(name):
    gold = golden(name)
    recognizer = Recognizer(gold.stored, "cuda")
    features = recognizer.features(gold.poses[:1], gold.objects[:1])
    gold.check(recognizer.logits(gold.poses, gold.objects), features, "fp16")


@pytest.mark.parametrize(
    "name", [n if n == "volleyball" else pytest.param(n, marks=pytest.mark.slow) for n in NAMES]
)
def test_goldens_in_the_emulator(emulator, name):
    check_golden(name)


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
def test_goldens_on_a_gpu(name):
    need_gpu()
    check_golden(name)


@pytest.mark.parametrize("shape", ODD_SHAPES)
def test_odd_shapes(cuda, shape):
    case = Case(ODD_SHAPES[shape])
    case.check_recognizer(Recognizer(case.stored, "cuda"))


@settings(max_examples=20)
@given(spec=specs())
def test_any_model_matches_the_dense_one(cuda, spec):
    case = Case(spec, batch=1)
    case.check_recognizer(Recognizer(case.stored, "cuda"))


@pytest.mark.parametrize("gpu", ["orin", "small"])
@pytest.mark.parametrize("shape", ["15-people", "long", "widest"])
def test_the_tiles_of_smaller_gpus(emulator, monkeypatch, gpu, shape):
    monkeypatch.setenv("MPGCN_EMULATOR_GPU", gpu)
    case = Case(ODD_SHAPES[shape], batch=1)
    case.check_recognizer(Recognizer(case.stored, "cuda"))


@torch.no_grad()
def test_each_kernel_matches_float64_on_its_own_input(cuda):
    widths = {"branch_widths": (64, 32), "main_widths": (128, 96), "attention": "parts"}
    case = Case(narrow(9, 3, LAYOUTS[1], links="linear", reduction=2, **widths))
    model, spec = case.module.double(), case.spec
    launches = iter(native().CudaEngine(proven_plan(case.stored), 0).trace(*case.inputs, 1, True))

    def output(kernel, dtype, *shape):
        launch = next(launches)
        assert launch["kernel"] == kernel
        return torch.from_numpy(np.frombuffer(launch["output"], dtype).astype(float)).view(shape)

    def by_branch(kernel, dtype, count, joined, *rows):
        if joined:
            return output(kernel, dtype, 2, *rows, count, -1).movedim(-2, 0)
        return output(kernel, dtype, count, 2, *rows, -1)

    def check_stage(blocks, inputs, joined=False):
        wanted = [block.temporal(block.spatial(x)) for block, x in zip(blocks, inputs, strict=True)]
        frames, groups = wanted[0].shape[1], max(spec.group_of) + 1
        values = by_branch("block", np.float16, len(blocks), joined, spec.graph.nodes, frames)
        assert next(launches)["kernel"] == "sums"  # which the gates depend on
        all_gates = by_branch("gate", np.float16, len(blocks), joined, frames + groups)
        outputs = []
        for block, x, exact, gates in zip(
            blocks, values.transpose(2, 3), wanted, all_gates, strict=True
        ):
            assert relative_error(x, exact) < 1.5e-3
            norm = block.attention.norm
            scale = norm.weight / (norm.running_var + norm.eps).sqrt()
            members = [torch.tensor(spec.group_of) == group for group in range(groups)]
            group_means = torch.stack([x[:, :, nodes].mean((1, 2)) for nodes in members], 1)
            of_frames, of_groups = block.attention.gates(x.mean(2), group_means)
            assert relative_error(gates, torch.cat([of_frames, of_groups * scale], 1)) < 1e-3
            gain = 1 + gates[:, :frames, None] * gates[:, None, frames:][:, :, spec.group_of]
            outputs.append((x * gain + norm.bias - norm.running_mean * scale).relu())
        return outputs

    joints = [clip[(clip[..., :2] != 0).any(-1)][:, :2] for clip in case.tensors(torch.float64)[0]]
    spreads = torch.stack([points.var(0, correction=0).sum().sqrt() for points in joints])
    assert relative_error(1 / output("spread", np.float32, 2), spreads) < 1e-6
    streams = output("stream", np.float16, 4, 2, spec.graph.nodes, 9, 8).transpose(2, 3)
    inputs = streams[..., [0, 1, 2, 4, 5, 6]]
    exact = model.streams(*case.tensors(torch.float64))
    for found, norm, stream in zip(inputs, model.input_norms, exact, strict=True):
        assert relative_error(found, norm(stream)) < 5e-4
    for depth in range(2):
        inputs = check_stage(
            [branch[depth] for branch in model.branches], inputs, joined=depth == 1
        )
    inputs = [torch.cat(inputs, -1)]
    for block in model.main:
        inputs = check_stage([block], inputs)
    sums = output("pool", np.float32, 2, -1, 96).sum(1)
    assert relative_error(sums, inputs[0].sum((1, 2))) < 3e-4
    logits = model.classifier(sums / inputs[0][0, ..., 0].numel())
    assert relative_error(output("classify", np.float32, 2, -1), logits) < 1e-6
    assert next(launches, None) is None


def test_bits_do_not_depend_on_the_batch_the_run_or_the_caller(cuda):
    case = Case(narrow(3, 5, streams=("joint",)), batch=17)
    recognizer = Recognizer(case.stored, "cuda")
    case.check_recognizer(recognizer)
    wanted, sizes = recognizer.logits(*case.inputs), [0, 1, 17, 2, 1, 5]
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda size: recognizer.logits(case.inputs[0][:size]), sizes)
    assert all(np.array_equal(got, wanted[:size]) for got, size in zip(results, sizes, strict=True))


def test_a_trained_model_passes_its_probe_and_agrees_with_the_cpu(cuda, trained, rallies):
    gpu, cpu = Recognizer.load(trained), Recognizer.load(trained, precision="fp32")
    assert (gpu.device, gpu.precision, cpu.device) == ("cuda:0", "fp16", "cpu")
    clip = rallies.clip(len(rallies) - 1)
    assert gpu.predict(clip).scores == pytest.approx(cpu.predict(clip).scores, abs=2e-3)


def test_an_engine_that_fails_its_probe_does_not_serve(cuda):
    stored = Case(narrow()).stored
    plan = proven_plan(stored)
    np.frombuffer(plan, np.float32)[-1] += 0.1
    native().seal_plan(plan)
    with pytest.raises(MpgcnError, match="failed its probe"):
        native().CudaEngine(plan, 0)
    with pytest.raises(MpgcnError, match="no probe"):
        native().CudaEngine(build_plan(stored), 0)


@pytest.mark.parametrize("sign", [1, -1])
def test_fp16_overflow_never_becomes_a_label(cuda, sign):
    case = Case(narrow(scaling="pixels"))
    recognizer = Recognizer(case.stored, "cuda")
    poses = case.inputs[0][0].copy()
    poses[2, 0, 1, 0] = sign * 9e6
    assert np.isfinite(Recognizer(case.stored, "cpu").logits(poses[None])).all()
    with pytest.raises(MpgcnError, match="overflowed"):
        recognizer.predict(Clip(poses))


def test_what_a_gpu_cannot_do_is_explained(cuda):
    stored = Case(narrow()).stored
    with pytest.raises(MpgcnError, match="runs in fp16, not fp32"):
        Recognizer(stored, "cuda", "fp32")
    with pytest.raises(MpgcnError, match="there is no GPU 99"):
        Recognizer(stored, "cuda:99")
    stored.weights["main.0.spatial.project.weight"][0, 0] = 1e9
    with pytest.raises(MpgcnError, match="too large for fp16"):
        Recognizer(stored, "cuda")


def test_a_gpu_that_cannot_be_used_is_never_passed_over_in_silence(emulator, monkeypatch):
    stored = Case(narrow()).stored
    monkeypatch.setattr("mpgcn_fast.devices.driver_gpus", lambda: 1)
    monkeypatch.setenv("MPGCN_EMULATOR_GPU", "turing")
    with pytest.warns(UserWarning, match="sm_75"):
        assert Recognizer(stored).device == "cpu"
    cpu_only = {name: value for name, value in vars(native()).items() if "cuda" not in name.lower()}
    monkeypatch.setitem(sys.modules, "mpgcn_native", types.SimpleNamespace(**cpu_only))
    with pytest.warns(UserWarning, match="MPGCN_CUDA=1 pip install"):
        assert Recognizer(stored).device == "cpu"
    with pytest.raises(MpgcnError, match="were not built"):
        Recognizer(stored, "cuda")


@pytest.mark.parametrize("launch_only", [False, True])
def test_device_pointers_in_more_than_one_chunk(emulator, launch_only):
    case = Case(
        narrow(1, 1, LAYOUTS[-2], streams=("joint",), main_widths=(32,), main_strides=(1,)), 66
    )
    engine = native().CudaEngine(proven_plan(case.stored), 1)
    assert engine.max_clips == 64
    poses, objects = case.tensors()
    poses[65] = torch.nan
    logits = torch.zeros(66, 5)
    workspace = torch.empty(engine.workspace_bytes(66) * launch_only, dtype=torch.uint8)
    engine.enqueue(
        66, poses.data_ptr(), objects.data_ptr(), logits.data_ptr(), 0, workspace.data_ptr()
    )
    assert relative_error(logits[:65], case.logits[:65]) < 1e-2 and logits[65].isnan().all()


@pytest.mark.gpu
def test_torch_tensors_on_a_side_stream_and_under_capture():
    need_gpu()
    case = Case(narrow(layout=LAYOUTS[1]), 70)
    recognizer = Recognizer(case.stored, f"cuda:{torch.cuda.device_count() - 1}")
    wanted = recognizer.logits(*case.inputs)
    with torch.cuda.device(recognizer.device), torch.cuda.stream(torch.cuda.Stream()):
        poses, objects = (tensor.cuda() for tensor in case.tensors())
        assert np.array_equal(recognizer.logits(poses, objects).cpu(), wanted)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=torch.cuda.Stream()):
            captured = recognizer.logits(poses, objects, check=False)
        graph.replay()
        assert np.array_equal(captured.cpu(), wanted)
        with pytest.raises(MpgcnError, match="NaN"):
            recognizer.logits(poses * torch.nan, objects)
        with pytest.raises(MpgcnError, match="move it"):
            recognizer.logits(poses, case.inputs[1])


class Tuning:
    """Engines that time their tiles by a clock that the test sets."""

    def __init__(self, monkeypatch):
        spec = narrow(8, 3, streams=("joint",), main_widths=(64,), main_strides=(1,))
        self.case, self.monkeypatch = Case(spec, batch=1), monkeypatch
        self.wanted = Recognizer(self.case.stored, "cuda").logits(*self.case.inputs)
        monkeypatch.delenv("MPGCN_CUDA_TUNE")

    def blocks(self, cost):
        """Each block launch's thread blocks. At a cost of 1 few are faster, and at -1 many."""
        self.monkeypatch.setenv("MPGCN_EMULATOR_BLOCK_MS", str(cost))
        engine = native().CudaEngine(proven_plan(self.case.stored), 0)
        self.monkeypatch.setenv("MPGCN_EMULATOR_BLOCK_MS", "0")
        logits = np.zeros_like(self.wanted)
        engine.run(*self.case.inputs, logits)
        assert np.array_equal(logits, self.wanted)
        launches = engine.trace(*self.case.inputs, 1, False)
        return [each["blocks"] for each in launches if each["kernel"] == "block"]


def test_tiles_follow_the_clock_are_remembered_and_give_the_same_bits(
    emulator, monkeypatch, tmp_path
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    tuning = Tuning(monkeypatch)
    assert not any(tmp_path.iterdir())  # with tuning off
    few = tuning.blocks(1)
    assert tuning.blocks(-1) == few
    (file,) = (tmp_path / "mpgcn" / "cuda-tiles").iterdir()
    assert file.read_text() == "1 0 0\n"
    file.write_text("1 0\n1 0 7\n1 0 0 0\n1 0 -1\nnonsense\n")
    many = tuning.blocks(-1)
    assert all(np.less(few, many)) and tuning.blocks(1) == many
    monkeypatch.setenv("MPGCN_EMULATOR_GPU", "orin")
    assert tuning.blocks(1) == few
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))  # in which no folder can be made
    assert tuning.blocks(-1) == many


@pytest.mark.parametrize("shape", ["41-frames", "long", "uneven-widths"])
def test_every_size_of_tile_gives_the_same_bits(emulator, monkeypatch, shape):
    case, features, blocks = Case(ODD_SHAPES[shape], batch=1), [], []
    for gpu in (
        "h100",
        "small",
    ):  # small tiles for many multiprocessors, large for one
        monkeypatch.setenv("MPGCN_EMULATOR_GPU", gpu)
        launches = native().CudaEngine(proven_plan(case.stored), 0).trace(*case.inputs, 1, True)
        features.append([each["output"] for each in launches])
        blocks.append(sum(each["blocks"] for each in launches))
    assert features[0] == features[1] and blocks[0] > blocks[1]
