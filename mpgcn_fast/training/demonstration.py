"""`demo`: simulate rallies and matches, train on them, evaluate, predict and draw."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

from mpgcn_fast.data import simulate
from mpgcn_fast.data.simulate_matches import write_matches
from mpgcn_fast.data.writing import write_dataset
from mpgcn_fast.errors import require_range
from mpgcn_fast.evaluation.answers import scores_of
from mpgcn_fast.evaluation.evaluating import evaluate
from mpgcn_fast.evaluation.results import ClipEvaluation, EventEvaluation
from mpgcn_fast.files import require_vacant, staged
from mpgcn_fast.options import PathLike, optional_path
from mpgcn_fast.recognition.prediction import Prediction
from mpgcn_fast.recognition.recognizer import Recognizer
from mpgcn_fast.sources.clip_file import save_clip
from mpgcn_fast.training.running import train
from mpgcn_fast.viz.strip import draw_strip
from mpgcn_fast.viz.timeline import draw_timeline

TRAIN_CLIPS, TEST_CLIPS = 360, 120
MATCH_SETTINGS = (  # a play lasts a second, so short chunks and a short context do
    "clip.frames=32",
    "network.look_ahead=0.5",
    "network.scene_widths=[32,32]",
    "network.scene_dilations=[1,1]",
)


@dataclass(frozen=True)
class MatchDemo:
    model: Path  # a continuous one
    dataset: Path
    name: str  # of the test match
    evaluation: EventEvaluation
    picture: Path  # its timeline against the truth


@dataclass(frozen=True)
class Demo:
    model: Path
    evaluation: ClipEvaluation
    clip: Path  # one of the test clips
    label: str  # its true one
    prediction: Prediction
    picture: Path
    match: MatchDemo


def demo(output: PathLike | None = None, *, epochs: int = 10) -> Demo:
    """`mpgcn demo`."""
    require_range("--epochs", epochs, 1, 1000)
    folders = (Path("mpgcn-demo" if number == 1 else f"mpgcn-demo-{number}") for number in count(1))
    folder = optional_path(output) or next(folder for folder in folders if not folder.exists())
    require_vacant(folder)

    print("1. Simulating volleyball. This data is simulated, and far easier than real footage.")
    rallies = simulate.simulate_rallies(TRAIN_CLIPS, TEST_CLIPS)
    dataset = write_dataset(folder / "dataset", simulate.INFO, rallies)
    print("\n2. Training a model of clips")
    model = train(dataset, folder / "run", epochs=epochs).model
    recognizer = Recognizer.load(model)
    evaluation = ClipEvaluation(scores_of([recognizer], dataset), "test", None, recognizer.backend)

    rally, clip, picture = dataset[len(dataset) - 1], folder / "clip.npz", folder / "prediction.png"
    prediction = recognizer.predict(rally.clip)
    title = f"Simulated {rally.label}: predicted {prediction.label} ({prediction.score:.0%})"
    draw_strip(rally.clip, dataset.info.layout, title, picture)
    with staged(clip) as draft:
        save_clip(draft, rally.clip)
    print("\n3. Training a continuous model on whole matches")
    match = _match(folder, epochs)
    return Demo(model, evaluation, clip, rally.label, prediction, picture, match)


def _match(folder: Path, epochs: int) -> MatchDemo:
    matches = write_matches(folder / "matches", test=1)
    model = train(
        matches, folder / "match-run", epochs=epochs, width="small", set=MATCH_SETTINGS
    ).model
    evaluation = evaluate(model, matches)
    assert isinstance(evaluation, EventEvaluation)
    last, picture = len(matches) - 1, folder / "timeline.png"
    recognizer = Recognizer.load(model)
    found = list(recognizer.timeline(matches.clip(last)))
    title = f"A simulated match that the model has not seen: mean F1 {evaluation.mean_f1:.0%}"
    draw_timeline(found, matches.timed_events(last), recognizer.classes, picture, title)
    return MatchDemo(model, matches.path, matches.name(last), evaluation, picture)
