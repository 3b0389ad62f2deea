import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import fdtrain
from fdtrain import InputError
from fdtrain.images import save_image
from fdtrain.training.cluster import Cluster
from fdtrain.training.rules.backprop import Backprop


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def weights(folder):
    return (folder / "detector.pt").read_bytes()


def curves(folder):
    """Each scalar's value by step. Of a step written twice TensorBoard shows the later."""
    events = EventAccumulator(str(folder)).Reload()
    return {tag: {each.step: each.value for each in events.Scalars(tag)} for tag in events.Tags()["scalars"]}


def test_a_run_holds_its_detector_checkpoints_and_settings(trained, targets):
    folder, photo = trained.run_folder, targets.with_name("photo-0.png")
    names = {path.name for path in folder.iterdir() if not path.name.startswith("events.")}
    assert names == {
        *("detector.pt", "round-01.ckpt", "round-02.ckpt", "last.ckpt"),
        *("config.yaml", "summary.json", "fitted.txt", "pool"),
    }
    assert json.loads((folder / "summary.json").read_text())["threshold"] == trained.threshold
    expected = trained.detect(photo, threshold=0)
    for model in (folder, folder / "detector.pt", folder / "last.ckpt"):
        assert np.array_equal(fdtrain.load(model, "cpu").detect(photo, threshold=0).boxes, expected.boxes)
    assert len(fdtrain.load(folder / "round-01.ckpt", "cpu").detect(photo, threshold=0))


def test_methods_log_under_the_same_tags(trained, cascade):
    first, second = (EventAccumulator(str(each.run_folder)).Reload().Tags() for each in (trained, cascade))
    for kind in ("scalars", "images", "tensors"):
        assert set(first[kind]) == set(second[kind])
    assert set(first["images"]) == {"positives", "mined_negatives", "fields", "detections"}
    assert first["tensors"] == ["settings/text_summary"]
    assert set(first["scalars"]) >= {
        *("train/loss", "validation/detection_rate", "validation/alarms_per_million", "mining/pool_size")
    }


def test_the_seed_alone_decides_the_weights(train, trained, tmp_path, capsys):
    torch.manual_seed(123)
    before = torch.get_rng_state()
    assert weights(train(tmp_path / "same run").run_folder) == weights(trained.run_folder)
    assert torch.equal(before, torch.get_rng_state())
    said = capsys.readouterr().err
    assert "on cpu" in said and f"tensorboard --logdir '{tmp_path / 'same run'}'" in said
    assert weights(train(tmp_path / "other", "seed=1").run_folder) != weights(trained.run_folder)


def test_resuming_from_any_moment_gives_the_same_detector_and_curves(train, tmp_path, monkeypatch):
    """A run changes on disk only by renames, so a copy made before each one is all that a kill can leave."""
    run, moments, rename = tmp_path / "run", [], Path.replace

    def copy_then_rename(source, target):
        moments.append(shutil.copytree(run, tmp_path / f"before-{len(moments)}-{target.name}"))
        return rename(source, target)

    settings = ("rounds=1", "lessons.0.rounds=2", "rule.steps=3")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_then_rename)
        train(run, *settings, config="cascade")
    assert len(moments) > 12
    for moment in moments:
        for events in moment.glob("events.*"):  # they are read in the order of their names' timestamps
            events.rename(moment / "events.out.tfevents.0")
        train(moment, *settings, config="cascade", resume=True)
        assert weights(moment) == weights(run), moment.name
        assert curves(moment) == curves(run), moment.name
        assert not list(moment.rglob(".*")), moment.name


def test_a_floor_rises_once_and_only_after_the_last_round(train, trained, tmp_path):
    risen = float(trained.stages[0].floor) + 0.5
    assert float(train(tmp_path, "floor.rise=0.5").stages[0].floor) == pytest.approx(risen)
    (tmp_path / "summary.json").unlink()  # as if killed just before the end
    assert float(train(tmp_path, "floor.rise=0.5", resume=True).stages[0].floor) == pytest.approx(risen)


def test_ctrl_c_says_how_to_resume_and_the_saved_config_serves(
    train, trained, targets, tmp_path, monkeypatch, capsys
):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    loss = Backprop.loss
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            Backprop,
            "loss",
            lambda rule, batch: signal.raise_signal(signal.SIGINT) if rule.round else loss(rule, batch),
        )
        train(None)
    (folder,) = Path("checkpoints/rowley-dense").iterdir()
    assert f"--resume --out {folder}" in capsys.readouterr().err
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler

    with pytest.raises(InputError, match="started with another 'seed'"):
        train(folder, "seed=1", resume=True)
    with pytest.raises(InputError, match="started on other data"):
        train(folder, data=None, resume=True)
    assert fdtrain.train(folder / "config.yaml", targets, resume=True).run_folder == folder
    assert "resuming after round 1" in capsys.readouterr().err
    assert weights(folder) == weights(trained.run_folder)


@pytest.mark.slow
def test_a_killed_process_resumes(train, targets, tiny, tmp_path):
    settings = ["rounds=3", "rule={steps: 150, batch: 32}"]
    command = [sys.executable, "-m", "fdtrain", "train", "rowley-dense", "--data", targets, *tiny, *settings]
    command += ["--out", tmp_path / "killed"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not (tmp_path / "killed" / "last.ckpt").exists():
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "killed" / "detector.pt").exists()
    subprocess.run([*command, "--resume"], check=True)
    assert weights(tmp_path / "killed") == weights(train(tmp_path / "whole", *settings).run_folder)


def test_an_earlier_run_and_other_files_are_never_touched(train, trained, targets):
    folder = trained.run_folder
    before = files(folder), files(targets.parent)
    with pytest.raises(InputError, match="already holds a run; add --resume"):
        train(folder)
    with pytest.raises(InputError, match="already holds files"):
        train(targets.parent, resume=True)
    with pytest.raises(InputError, match="is a file"):
        train(targets)
    with pytest.raises(InputError, match="cannot write"):
        train(targets / "run")
    assert train(folder, resume=True).threshold == trained.threshold
    assert (files(folder), files(targets.parent)) == before


def test_a_run_that_is_still_going_cannot_be_resumed(train, tmp_path, monkeypatch):
    refusals = []

    def resume_meanwhile(*_):
        with pytest.raises(InputError, match="another process is training") as refusal:
            train(tmp_path, "rounds=1", resume=True)
        refusals.append(refusal)

    monkeypatch.setattr(Backprop, "check", resume_meanwhile)
    train(tmp_path, "rounds=1")
    assert refusals and (tmp_path / "detector.pt").exists()


def test_runs_started_together_get_folders_of_their_own(train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"no run under checkpoints.rowley-dense"):
        train(None, resume=True)
    assert len({train(None, "rounds=0").run_folder for _ in range(3)}) == 3


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("detector.stages.0.window=3", "cannot build the detector"),
        ("detector.stages=[3]", "stages must list"),
        ("faces.least_size=500", "faces.least_size=500"),
        ("lessons=[{stage: 2}]", "no stage 2"),
        ("rule.lr=1e30", "diverged"),
        ("init=nowhere.pt", "nowhere.pt"),
        ("device=abacus", "abacus"),
        ("trainer.max_epochs=3", "set rounds"),
        ("trainer.precision=7", "Lightning refuses"),
        ("trainer.precision=64", "converts the weights"),
        ("trainer={devices: 2, strategy: ddp_spawn}", "use ddp"),
    ],
)
def test_a_refused_run_leaves_nothing_behind(train, tmp_path, override, words):
    with pytest.raises(InputError, match=words):
        train(tmp_path / "run", override)
    assert not list(tmp_path.iterdir())


def test_missing_empty_and_test_only_data_are_refused(train, targets, tmp_path):
    (tmp_path / "empty").mkdir()
    for name in ("voyager", "Arsenal"):  # how a copy of CMU+MIT is recognised
        save_image(np.zeros((30, 30), np.uint8), tmp_path / "cmu" / f"{name}.png")
    for folder, options in [("missing", "data"), ("empty", "data"), ("empty", "scenery"), ("cmu", "scenery")]:
        with pytest.raises(InputError, match=str(tmp_path / folder)):
            train(tmp_path / "run", **{options: tmp_path / folder})
    assert not (tmp_path / "run").exists()


def test_trainer_settings_reach_lightning(train, tmp_path, monkeypatch):
    seen, loss = [], Backprop.loss

    def spy(rule, batch):
        seen.append((rule.trainer.accumulate_grad_batches, torch.is_autocast_enabled("cpu")))
        return loss(rule, batch)

    monkeypatch.setattr(Backprop, "loss", spy)
    train(tmp_path, "rounds=1", "trainer.precision=bf16-mixed", "trainer.accumulate_grad_batches=2")
    assert set(seen) == {(2, True)}
    assert Cluster(None, {"accelerator": "cpu"}).device.type == "cpu"


def test_init_starts_from_a_trained_detector(train, cascade, trained, tmp_path):
    still = ("rounds=1", "rule.steps=1", "rule.lr=1e-9", "seed=1", f"init={cascade.run_folder}")
    tuned = train(tmp_path / "tuned", *still, config="cascade")
    for start, end in zip(cascade.parameters(), tuned.parameters(), strict=True):
        torch.testing.assert_close(end, start)
    with pytest.raises(InputError, match="has other layers than cascade"):
        train(tmp_path / "other", f"init={trained.run_folder}", config="cascade")


def test_init_drops_landmarks_that_the_data_lacks(train, tmp_path):
    start = fdtrain.loading.build_detector(fdtrain.training.config.resolve("cascade")["detector"], "cascade")
    fdtrain.loading.save(start, tmp_path / "start.pt")
    tuned = train(tmp_path / "run", "rounds=0", f"init={tmp_path / 'start.pt'}", config="cascade")
    assert start.gives_landmarks and not tuned.gives_landmarks
    for before, after in zip(start.parameters(), tuned.parameters(), strict=True):
        assert torch.equal(after, before[: len(after)])


def test_mining_that_runs_dry_stops_and_keeps_the_model(train, targets, tmp_path, capsys):
    detector = train(tmp_path, "rounds=50", "mining.floor=1000")
    assert "mining ran dry" in capsys.readouterr().err
    assert curves(tmp_path)["mining/pool_size"] == {1: 200, 2: 200}
    assert len(detector.detect(targets.with_name("photo-0.png"), threshold=0))
