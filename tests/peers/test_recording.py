"""The event files in TensorBoard's own readers, and the report in Chromium."""

import csv
import json
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator

from binding import Model, run_tool

CLASSES = ["<script>", "</script><img src=x onerror=alert(1)>", "<!-- a & b", "naïve \\u0041"]
LAYERS = [
    {"type": "dense", "name": "<b>hidden", "units": 8, "activation": "relu"},
    {"type": "dense", "name": "constructor", "units": 8},
    {"type": "add", "inputs": ["<b>hidden", "constructor"]},
    {"type": "output", "name": "answer"},
]


@pytest.fixture
def train(tmp_path, random):
    with (tmp_path / "<i>table.csv").open("w", encoding="utf-8") as file:
        rows = [[random.normal(i % 4), random.normal(), CLASSES[i % 4]] for i in range(200)]
        csv.writer(file).writerows([["a", "b", "class"], *rows])
    (tmp_path / "net.json").write_text(json.dumps({"layers": LAYERS}))

    def run(*flags, out="model"):
        paths = "--data", tmp_path / "<i>table.csv", "--out", tmp_path / out
        run_tool("train", tmp_path / "net.json", *paths, "--holdout", 0.2, "--batch", 16, *flags)

    return run


def read_events(folder):
    return event_accumulator.EventAccumulator(str(folder), {"histograms": 0}).Reload()


def test_tensorboard_reads_the_logged_values(train, tmp_path):
    train("--epochs", 3, "--tensorboard", tmp_path / "runs/a", "--log", tmp_path / "log")
    records = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    events = read_events(tmp_path / "runs/a")
    for tag in "step/loss", "step/learning_rate", "epoch/loss", "test/loss", "test/accuracy":
        event, name = tag.split("/")
        logged = [
            (each["step"], np.float32(each[name])) for each in records if each["event"] == event
        ]
        assert len(logged) >= 3
        assert [(each.step, each.value) for each in events.Scalars(tag)] == logged

    statistics = [record for record in records if record["event"] == "statistics"]
    assert [record["step"] for record in statistics] == [1, 10, 20, 30]
    for group in "parameters", "gradients", "updates", "activations":
        digests = [record[group][0] for record in statistics]
        read = events.Histograms(f"{group}/{digests[0]['name']}")
        assert [each.histogram_value.bucket for each in read] == [d["histogram"] for d in digests]

    with Model(tmp_path / "model") as model:
        weights = model.tensors()["answer.weight"]
    last = events.Histograms("parameters/answer.weight")[-1].histogram_value
    counts, edges = np.histogram(weights, 20)
    assert last.bucket == list(counts)
    np.testing.assert_allclose([last.min, *last.bucket_limit], edges, atol=1e-12)
    sums = weights.size, weights.sum(), (weights**2).sum()
    np.testing.assert_allclose([last.num, last.sum, last.sum_squares], sums, rtol=1e-4)


def test_tensorboard_forgets_the_steps_that_a_resumed_run_takes_again(train, tmp_path):
    train("--epochs", 4, "--tensorboard", tmp_path / "events")
    whole = [
        (each.step, each.value) for each in read_events(tmp_path / "events").Scalars("step/loss")
    ]
    train("--epochs", 2, out="half")
    train("--epochs", 4, "--resume", "--tensorboard", tmp_path / "events", out="half")
    again = read_events(tmp_path / "events").Scalars("step/loss")
    assert [(each.step, each.value) for each in again] == whole
    served = plugin_event_accumulator.EventAccumulator(str(tmp_path / "events")).Reload()
    assert [each.step for each in served.Tensors("step/loss")] == [step for step, _ in whole]


class Page(HTMLParser):
    """The elements of a page once Chromium has run its scripts, and the text that it shows."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.attributes = [], [], []
        browser = shutil.which("chromium") or shutil.which("chromium-browser")
        assert browser, "install Chromium, as 'scripts/install.sh browser' does"
        command = [browser, "--headless", "--no-sandbox", "--enable-logging=stderr", "--dump-dom"]
        command += ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
        command += [f"--user-data-dir={path.parent / 'profile'}", path.as_uri()]
        result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
        self.console = [line for line in result.stderr.splitlines() if ":CONSOLE" in line]
        self.feed(result.stdout)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += [str(value) for _, value in attrs]

    def handle_data(self, data):
        if self.tags and self.tags[-1] not in ("script", "style"):
            self.texts.append(data)


def test_the_report_shows_names_as_text(train, tmp_path):
    train("--epochs", 3, "--report", tmp_path / "run.html")
    page = Page(tmp_path / "run.html")
    assert not page.console
    assert page.tags.count("script") == 2
    assert not {"img", "i"} & set(page.tags)
    assert page.tags.count("polyline") >= 10
    assert not [
        text for text in page.texts + page.attributes if "NaN" in text or "undefined" in text
    ]
    sections = "Loss", "Accuracy", "Update-to-weight ratio", "Confusion matrix", "Model"
    assert {*CLASSES, *sections, "<b>hidden.weight", "net.json on <i>table.csv"} <= set(page.texts)


def test_pointing_at_a_chart_shows_its_values(train, tmp_path):
    path = tmp_path / "run.html"
    train("--epochs", 3, "--report", path)
    move = 'new PointerEvent("pointermove", {clientX: 9999})'
    script = f'<script>document.querySelector(".chart svg").dispatchEvent({move})</script>'
    path.write_text(path.read_text() + script)
    page = Page(path)
    assert not page.console
    assert {"epoch 3", "training: ", "test: "} <= set(page.texts)


def test_a_report_with_nothing_to_draw_opens_and_a_broken_one_is_noticed(train, tmp_path):
    path = tmp_path / "run.html"
    train("--epochs", 0, "--report", path)
    path.write_text(path.read_text() + "<script>console.error('planted')</script>")
    page = Page(path)
    assert ["planted" in line for line in page.console] == [True]
    assert "Model" in page.texts
