"""Keras and Deeplearning4j models: those of the comparisons, and some with a training state."""

import io
import json
import logging
import struct
import warnings
import zipfile

import h5py
import numpy as np

from keras_models import MODELS
from test_dl4j_layers import CASES, CONF, layer, nd4j
from test_keras_training import OPTIMIZERS, constraints, regularizers, small


def listing(contents):
    """What an HDF5 file holds, as the harness takes it."""
    arrays, attributes = {}, {}

    def text_of(value):
        if isinstance(value, np.ndarray):
            return [text_of(item) for item in value]
        return json.loads(value) if str(value).startswith("{") else str(value)

    def note(path, item):
        if isinstance(item, h5py.Dataset):
            arrays[path] = item.shape
        elif found := {key: text_of(value) for key, value in item.attrs.items() if key != "name"}:
            attributes[path] = found

    with h5py.File(io.BytesIO(contents)) as file:
        note("/", file)
        file.visititems(note)
    return {"arrays": arrays, "attributes": attributes}


def saved(model, path):
    model.save(path)
    if path.suffix == ".h5":
        return listing(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        members = {key: json.loads(archive.read(f"{key}.json")) for key in ("config", "metadata")}
        return members | listing(archive.read("model.weights.h5"))


def trimmed(node):
    """Without what the importer passes over, which would draw most of the mutations."""
    if isinstance(node, list):
        return [trimmed(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: trimmed(value)
        for key, value in node.items()
        if value is not None and not key.endswith("_initializer") and key != "build_config"
    }


def keras_models(scratch):
    warnings.simplefilter("ignore")
    logging.disable()  # Keras calls each .h5 file outdated.
    for number, (name, make) in enumerate(MODELS.items()):
        model = make()
        configuration = trimmed(json.loads(model.to_json()))
        yield (configuration,)
        yield (configuration | {"keras_version": "2.3.1"},)
        is_legacy = number % 2 and name != "operations"
        yield (trimmed(saved(model, scratch / ("model.h5" if is_legacy else "model.keras"))),)
    window = {"batch_input_shape": [None, 5, 2], "filters": 2, "kernel_size": [2], "strides": [1]}
    retired = [("LocallyConnected1D", window), ("ThresholdedReLU", {"theta": 0.5})]
    layers = [{"class_name": kind, "config": {"name": kind} | more} for kind, more in retired]
    yield ({"class_name": "Sequential", "keras_version": "2.1.0", "config": layers},)
    for number, optimizer in enumerate(OPTIMIZERS.values()):
        model = small(
            kernel_regularizer=regularizers.L1L2(0.1), bias_constraint=constraints.MaxNorm()
        )
        model.compile(optimizer(), ["mse", "huber", "categorical_crossentropy"][number % 3])
        model.train_on_batch(np.ones((2, 3)), np.ones((2, 4)))
        for path in "model.h5", "model.keras":
            yield saved(model, scratch / path), "input_shapes=[3]"


def java(kind, **fields):
    return {"@class": f"org.nd4j.linalg.{kind}"} | fields


def normalizers():
    def start(kind):
        return b"\0\nNORMALIZER" + struct.pack(">iH", 1, len(kind)) + kind

    pair, span = nd4j([0.0, 0.0, 0.0]) + nd4j([1.0, 2.0, 3.0]), struct.pack(">2d", 0, 1)
    yield start(b"STANDARDIZE") + b"\0" + pair
    yield start(b"MULTI_MIN_MAX") + struct.pack(">?2i", False, 1, 1) + span + pair
    yield start(b"IMAGE_MIN_MAX") + span + struct.pack(">d", 255)
    yield (
        start(b"MULTI_HYBRID")
        + struct.pack(">3i", 1, 0, 0)
        + pair
        + struct.pack(">5i", 0, 1, 0, 0, 0)
    )


def trained_layers():
    schedules = [
        java("schedule.MapSchedule", values={"0": 0.1, "3": 0.01}, scheduleType="EPOCH"),
        java("schedule.StepSchedule", initialValue=0.1, decayRate=0.5, step=2),
        java("schedule.CycleSchedule", maxLearningRate=1, initialLearningRate=0.1, cycleLength=9),
    ]
    fixed = java("schedule.FixedSchedule", value=0.1)
    for updater, schedule in zip(["Adam", "Nesterovs", "AdaDelta"], schedules, strict=True):
        yield {
            "iupdater": java(f"learning.config.{updater}", learningRateSchedule=schedule),
            "regularization": [java("learning.regularization.L2Regularization", l2=fixed)],
            "idropout": {"@class": f"{CONF}dropout.Dropout", "p": 0.8},
            "weightNoise": {"@class": f"{CONF}weightnoise.DropConnect", "weightRetainProb": 0.9},
            "constraints": [
                {"@class": f"{CONF}constraint.MaxNormConstraint", "maxNorm": 2}
                | {"params": ["W"], "dimensions": [1]}
            ],
            "gradientNormalization": "ClipL2PerLayer",
            "gradientNormalizationThreshold": 1,
        }
    yield {"updater": "RMSPROP", "learningRate": 0.1, "rmsDecay": 0.9, "l2": 0.1, "dropOut": 0.5}


def chains():
    loss = {"nin": 2, "lossFn": java("lossfunctions.impl.LossMSE")}
    flatten = {"@class": f"{CONF}preprocessor.CnnToFeedForwardPreProcessor"}
    flatten |= {"inputHeight": 1, "inputWidth": 1, "numChannels": 2}
    gaussian = {"Gaussian": {"activationFn": "identity"}}
    coder = {"encoderLayerSizes": [2], "decoderLayerSizes": [2], "outputDistribution": gaussian}
    for training in trained_layers():
        for first in "DenseLayer", "EmbeddingLayer", "variational.VariationalAutoencoder":
            layers = [layer(first, **training | coder), layer("OutputLayer", **loss | training)]
            yield layers, {}
        yield [layer("GravesLSTM", **training), layer("RnnOutputLayer", **loss)], {}
        window = layer("ConvolutionLayer", kernelSize=[2, 2], stride=[1, 1], **training)
        norm = layer("BatchNormalization", nin=2, decay=0.9, eps=1e-5)
        yield [window, norm, layer("OutputLayer", **loss)], {"2": flatten}
    for kind in "FeedForwardToCnn", "FeedForwardToRnn", "CnnToRnn", "RnnToCnn", "RnnToFeedForward":
        turn = flatten | {"@class": f"{CONF}preprocessor.{kind}PreProcessor"}
        yield [layer("ActivationLayer"), layer("DropoutLayer", dropOut=0.5)], {"0": turn}
    classes = {"lossFn": java("lossfunctions.impl.LossMCXENT"), "alpha": 0.1, "lambda": 0.1}
    classes["activationFn"] = java("activations.impl.ActivationSoftmax")
    yield [layer("CenterLossOutputLayer", **classes)], {}
    yield [layer("OCNNOutputLayer", hiddenSize=2, nu=0.1, windowSize=4)], {}
    yield [layer("objdetect.Yolo2OutputLayer", boundingBoxes={"data": [1.0, 2.0]})], {}


def dl4j_models(_scratch):
    for vertex, shapes, _, _ in CASES.values():
        inputs = [f"x{i}" for i in range(len(shapes))]
        graph = {"backpropType": "Standard", "networkInputs": inputs, "networkOutputs": ["v"]}
        graph |= {"vertices": {"v": vertex}, "vertexInputs": {"v": inputs}}
        yield graph, f"input_shapes={json.dumps(shapes)}"
    repeat = {"@class": f"{CONF}graph.rnn.DuplicateToTimeSeriesVertex", "inputName": "b"}
    vertices = {"t": repeat, "u": repeat, "v": {"@class": f"{CONF}graph.MergeVertex"}}
    graph |= {"networkInputs": ["a", "b"], "vertices": vertices}
    graph["vertexInputs"] = {"t": ["a"], "u": ["a"], "v": ["t", "u", "b"]}
    yield graph, "input_shapes=[[3], [3, 5]]"
    scalings = [b"", *normalizers()]
    for number, (layers, preprocessors) in enumerate(chains()):
        network = {"backpropType": "TruncatedBPTT", "tbpttFwdLength": 2, "iterationCount": 3}
        network |= {"confs": [{"layer": each} for each in layers]}
        network |= {"inputPreProcessors": preprocessors}
        yield network, "dl4j_release=beta", scalings[number // 2 % len(scalings)]
    yield network | {"confs": [{"layer": layer("DenseLayer")}]}, "", "", nd4j([0.5] * 8)
