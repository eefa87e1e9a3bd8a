"""The metrics against scikit-learn's, streamed in uneven batches, masked and merged."""

import json
from contextlib import ExitStack
from ctypes import byref, c_int64

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from binding import Model, Tensor, call, lend, library, make

ROWS = 400


def wrap(stack, array):
    tensor = Tensor()
    dtype, shape, address = lend(stack, array)
    call("tensor_wrap", byref(tensor), dtype, shape, None, address)
    return tensor


def read(stack, name, *arguments):
    return json.loads(library.ferrule_report_json(make(stack, "report", name, *arguments)))


def measure(kind, scores, targets, options="", mask=None):
    """Gives uneven batches to two sets of metrics in turn, and reports their merger."""
    with ExitStack() as stack:
        arguments = None, kind, c_int64(scores.shape[-1]), options
        halves = [make(stack, "metrics", "metrics_new", *arguments) for _ in range(2)]
        for index, rows in enumerate(np.split(np.arange(len(scores)), [1, 8, len(scores) // 2])):
            real = None if mask is None else byref(wrap(stack, mask[rows].astype(np.uint8)))
            batch = wrap(stack, scores[rows]), wrap(stack, targets[rows])
            call("metrics_add", halves[index % 2], *batch, real)
        call("metrics_merge", *halves)
        return read(stack, "metrics_report", halves[0])


def expect(actual, expected):
    np.testing.assert_allclose(np.array(actual, float), expected, rtol=1e-9, atol=1e-12)


def each(entries, name):
    return [entry[name] for entry in entries]


def draw_classes(random, count, decimals=16):
    """Probabilities that lean to the truth. With few decimals, many of them tie."""
    truth = random.choice(count, ROWS, p=random.dirichlet(np.full(count, 8)))
    logits = random.normal(size=(ROWS, count)) + 1.5 * np.eye(count)[truth]
    return special.softmax(logits, 1).round(decimals), truth


def draw_outputs(random, count):
    truth = (random.random((ROWS, count)) < 0.3).astype(float)
    return special.expit(random.normal(size=truth.shape) + 2 * truth - 1), truth


def expect_decisions(figures, truth, chosen, **how):
    precision, recall, f1, _ = sk.precision_recall_fscore_support(
        truth, chosen, zero_division=np.nan, **how
    )
    expect([figures[name] for name in ("precision", "recall", "f1")], [precision, recall, f1])
    if "f_beta" in figures:
        expect(
            figures["f_beta"], sk.fbeta_score(truth, chosen, beta=2, zero_division=np.nan, **how)
        )


def expect_areas(figures, truth, scores):
    precision, recall, _ = sk.precision_recall_curve(truth, scores)
    expect(figures["roc_auc"], sk.roc_auc_score(truth, scores))
    expect(figures["average_precision"], sk.average_precision_score(truth, scores))
    expect(figures["pr_auc"], sk.auc(recall, precision))


def expect_column(figures, truth, scores, chosen):
    names = "true_negatives", "false_positives", "false_negatives", "true_positives"
    expect([figures[name] for name in names], sk.confusion_matrix(truth, chosen).ravel())
    expect(figures["matthews"], sk.matthews_corrcoef(truth, chosen))
    expect(figures["accuracy"], sk.accuracy_score(truth, chosen))
    expect(figures["g_measure"] ** 2, figures["precision"] * figures["recall"])
    expect_decisions(figures, truth, chosen, average="binary")
    expect_areas(figures, truth, scores)


@pytest.mark.parametrize("decimals", [1, 16])
@pytest.mark.parametrize("count", [3, 7])
def test_classes(random, count, decimals):
    scores, truth = draw_classes(random, count, decimals)
    chosen, hot = scores.argmax(1), np.eye(count)[truth]
    report = measure("classes", scores, truth, "top=2, beta=2")
    assert report == measure("classes", scores, hot, "top=2, beta=2")
    expect(report["confusion"], sk.confusion_matrix(truth, chosen))
    expect(report["accuracy"], sk.accuracy_score(truth, chosen))
    expect(report["top_accuracy"], sk.top_k_accuracy_score(truth, scores, k=2))
    expect(report["matthews"], sk.matthews_corrcoef(truth, chosen))
    expect_decisions(report, truth, chosen, average="macro")
    for average in "macro", "micro", "weighted":
        figures = report[average]
        expect_decisions(figures, truth, chosen, average=average)
        expect(figures["roc_auc"], sk.roc_auc_score(hot, scores, average=average))
        precision = sk.average_precision_score(hot, scores, average=average)
        expect(figures["average_precision"], precision)
        assert measure("classes", scores, truth, f"average={average}")["f1"] == figures["f1"]
    for index, entry in enumerate(report["classes"]):
        expect_column(entry, truth == index, scores[:, index], chosen == index)


def test_classes_that_are_never_true_or_never_chosen(random):
    scores, truth = draw_classes(random, 6)
    scores[:, [1, 2]] = 0
    truth[np.isin(truth, [2, 3])] = 0
    report = measure("classes", scores, truth)
    for average in "macro", "weighted":
        expect_decisions(report[average], truth, scores.argmax(1), average=average, labels=range(6))
    assert [value is None for value in each(report["classes"], "precision")[1:4]] == [1, 1, 0]
    assert [value is None for value in each(report["classes"], "roc_auc")[1:4]] == [0, 1, 1]


@pytest.mark.parametrize("threshold", [None, 0.3])
@pytest.mark.parametrize("kind", ["classes", "binary"])
def test_two_classes_give_the_figures_of_the_second(random, kind, threshold):
    scores, truth = draw_classes(random, 2)
    given = scores if kind == "classes" else scores[:, 1:]
    report = measure(kind, given, truth, f"threshold={threshold or 'auto'}")
    chosen = scores[:, 1] > (threshold or 0.5)
    expect(report["confusion"], sk.confusion_matrix(truth, chosen))
    expect(report["matthews"], sk.matthews_corrcoef(truth, chosen))
    expect(report["brier"], sk.brier_score_loss(truth, scores[:, 1]))
    expect_decisions(report, truth, chosen, average="binary")
    expect_areas(report, truth, scores[:, 1])
    expect_calibration(report, truth, scores[:, 1])


def test_costs_and_logits(random):
    scores, truth = draw_classes(random, 3)
    report = measure("classes", np.log(scores) + 900, truth, "logits=true, costs=[1, 4, 0.5]")
    expect(report["confusion"], sk.confusion_matrix(truth, (scores * [1, 4, 0.5]).argmax(1)))
    expect(report["roc_auc"], sk.roc_auc_score(truth, scores, multi_class="ovr"))
    expect(report["brier"], sk.brier_score_loss(truth, scores))


def test_scores_of_either_sign_have_curves_but_no_calibration(random):
    truth = random.integers(2, size=ROWS)
    scores = (10 * random.normal(size=ROWS) + 5 * truth).round()
    report = measure("binary", scores[:, None], truth)
    expect_areas(report, truth, scores)
    assert "calibration" not in report


def test_yes_or_no_outputs(random):
    scores, truth = draw_outputs(random, 4)
    report = measure("binary", special.logit(scores), truth, "logits=true, beta=2")
    expect(report["accuracy"], 1 - sk.hamming_loss(truth, scores > 0.5))
    expect(report["row_accuracy"], sk.accuracy_score(truth, scores > 0.5))
    for average in "macro", "micro", "weighted":
        expect_decisions(report[average], truth, scores > 0.5, average=average)
        expect(report[average]["roc_auc"], sk.roc_auc_score(truth, scores, average=average))


def test_outputs_masked_singly_with_their_own_thresholds(random):
    scores, truth = draw_outputs(random, 3)
    mask, thresholds = random.random(truth.shape) < 0.6, [0.2, 0.5, 0.7]
    padded = [np.where(mask, array, np.nan) for array in (scores, truth)]
    report = measure("binary", *padded, f"threshold={thresholds}", mask)
    assert report["rows"] == mask.any(1).sum()
    for index, entry in enumerate(report["columns"]):
        kept = scores[mask[:, index], index]
        expect_column(entry, truth[mask[:, index], index], kept, kept > thresholds[index])


def test_ranking(random):
    scores, truth = draw_outputs(random, 9)
    mask = random.random(truth.shape) < 0.8
    report = measure("binary", scores, truth, "top=3", mask)
    wanted = (truth * mask).any(1)
    scores, truth = np.where(mask, scores, -1)[wanted], (truth * mask)[wanted]
    chosen = scores >= np.sort(scores)[:, [-3]]
    expect(report["ndcg"], sk.ndcg_score(truth, scores, k=3))
    expect(report["top_recall"], sk.recall_score(truth, chosen, average="samples"))
    expect(report["top_precision"], (truth * chosen).sum(1).mean() / 3)


def test_the_points_of_curves(random):
    scores, truth = draw_classes(random, 3, decimals=2)
    for index, entry in enumerate(measure("classes", scores, truth, "detail=full")["classes"]):
        pair, curve = (truth == index, scores[:, index]), entry["curve"]
        roc = np.array(sk.roc_curve(*pair, drop_intermediate=False))[:, 1:]
        expect([curve[name] for name in ("false_positive_rate", "recall", "threshold")], roc)
        expect(curve["precision"], sk.precision_recall_curve(*pair)[0][-2::-1])


def test_curves_at_thresholds_are_those_of_scores_rounded_down(random):
    scores, truth = draw_classes(random, 3, decimals=2)
    report = measure("classes", scores, truth, "thresholds=20, detail=full")
    steps = np.searchsorted(np.arange(21) / 20, scores, "right")
    assert report["thresholds"] == 20
    expect_areas(report["micro"], np.eye(3)[truth].ravel(), steps.ravel())
    for index, entry in enumerate(report["classes"]):
        expect_areas(entry, truth == index, steps[:, index])
        expect(entry["curve"]["threshold"], np.linspace(1, 0, 21))


def test_curves_of_very_many_scores_fall_back_to_thresholds(random):
    scores = random.random((33000, 256), np.float32)
    truth = (random.random(scores.shape, np.float32) < scores).astype(np.uint8)
    report = measure("binary", scores, truth, "bins=0")
    assert report["thresholds"] == 10000
    expect_areas(report["columns"][7], truth[:, 7], np.floor(scores[:, 7].astype(float) * 10000))


def expect_calibration(figures, happened, probabilities, bins=10):
    frequency, probability = calibration_curve(happened, probabilities, n_bins=bins)
    diagram = {name: np.array(values, float) for name, values in figures["calibration"].items()}
    filled = diagram["count"] > 0
    expect(diagram["frequency"][filled], frequency)
    expect(diagram["probability"][filled], probability)
    gap = np.average(abs(frequency - probability), weights=diagram["count"][filled])
    expect(figures["calibration_error"], gap)


@pytest.mark.parametrize("decimals", [1, 16])
def test_calibration(random, decimals):
    scores, truth = draw_classes(random, 4, decimals)
    report = measure("classes", scores, truth, "detail=full, bins=5, histogram_bins=8")
    expect_calibration(report, scores.argmax(1) == truth, scores.max(1), 5)
    for name, values in ("probability", scores), ("residual", abs(np.eye(4)[truth] - scores)):
        expect(report["calibration"][f"{name}_histogram"], np.histogram(values, 8, (0, 1))[0])
    for index, entry in enumerate(report["classes"]):
        expect_calibration(entry, truth == index, scores[:, index], 5)


def expect_values(figures, truth, predicted):
    expect(figures["mse"], sk.mean_squared_error(truth, predicted))
    expect(figures["rmse"] ** 2, figures["mse"])
    expect(figures["mae"], sk.mean_absolute_error(truth, predicted))
    expect(figures["r2"], sk.r2_score(truth, predicted))
    expect(figures["relative_squared_error"], 1 - figures["r2"])
    expect(figures["pearson"], np.mean(stats.pearsonr(truth, predicted).statistic))


@pytest.mark.parametrize("offset", [0, 1e9])
def test_values(random, offset):
    truth = offset + random.normal(size=(ROWS, 3)) * [1, 5, 20]
    predicted = truth + random.normal(1, 2, truth.shape)
    expect_values(measure("values", predicted, truth), truth, predicted)
    mask = random.random(truth.shape) < 0.5
    for index, entry in enumerate(measure("values", predicted, truth, mask=mask)["columns"]):
        expect_values(entry, truth[mask[:, index], index], predicted[mask[:, index], index])


@pytest.mark.parametrize("activation", ["softmax", "identity"])
def test_a_model_over_padded_sequences(random, activation):
    head = {"type": "output", "units": 4, "loss": "cross_entropy", "activation": activation}
    inputs, truth = random.normal(size=(60, 7, 3)), random.integers(4, size=(60, 7))
    lengths = random.integers(1, 8, 60)
    real = np.arange(7) < lengths[:, None]
    with Model({"inputs": {"x": [None, 3]}, "layers": [head]}, "float64") as model:
        data = make(model, "data", "data_new", model.context)
        for name, array in {"x": inputs, "y": truth, "lengths": lengths}.items():
            call("data_add_array", data, name, *lend(model, array))
        report = read(model, "model_evaluate", model.handle, data, "batch=7, top=2")
        scores, truth = model.predict({"x": inputs})[real], truth[real]
    scores = scores if activation == "softmax" else special.softmax(scores, 1)
    expect(report["loss"], sk.log_loss(truth, scores))
    expect(report["confusion"], sk.confusion_matrix(truth, scores.argmax(1)))
    expect(report["top_accuracy"], sk.top_k_accuracy_score(truth, scores, k=2))
    expect(report["roc_auc"], sk.roc_auc_score(truth, scores, multi_class="ovr"))
    expect(report["brier"], sk.brier_score_loss(truth, scores))
