"""Deeplearning4j's layers for which it recorded nothing, against formulas from its source.

Each case is a graph of one vertex. Its pieces are in the order, and have the layout, of the flat
array of parameters.
"""

import json
import struct
import zipfile

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from binding import Opened, Predictor

CONF = "org.deeplearning4j.nn.conf."
TANH = {"@class": "org.nd4j.linalg.activations.impl.ActivationTanH"}
VECTOR, SEQUENCE, IMAGE, VOLUME = [(3,)], [(3, 5)], [(3, 4, 6)], [(3, 2, 4, 3)]
CASES = {}


def layer(kind, **fields):
    return {"@class": f"{CONF}layers.{kind}", "nin": 3, "nout": 2, "activationFn": TANH} | fields


def of_layer(name, fields, inputs, pieces, formula):
    conf = {"layer": fields, "variables": ["var"]}
    CASES[name] = {"@class": f"{CONF}graph.LayerVertex", "layerConf": conf}, inputs, pieces, formula


def case(kind, inputs, pieces, formula, **fields):
    of_layer(f"{kind}{len(CASES)}", layer(kind, **fields), inputs, pieces, formula)


def vertex(kind, inputs, formula, **fields):
    CASES[f"{kind}{len(CASES)}"] = {"@class": f"{CONF}graph.{kind}"} | fields, inputs, [], formula


def nd4j(values):
    def buffer(kind, code, items):
        texts = [struct.pack(">H", len(text)) + text for text in (b"MIXED_DATA_TYPES", kind)]
        head = texts[0] + struct.pack(">q", len(items)) + texts[1]
        return head + struct.pack(f">{len(items)}{code}", *items)

    about = [2, 1, len(values), len(values), 1, 16384, 1, ord("c")]
    return buffer(b"LONG", "q", about) + buffer(b"DOUBLE", "d", values)


def lstm(x, w, rw, b):
    n = len(w) // 4
    h = c = torch.zeros(len(x), n, dtype=x.dtype)
    peepholes = rw[4 * n :] if len(rw) > 4 * n else torch.zeros(3, n)
    steps = []
    for step in x.unbind(2):
        candidate, forget, out, keep = (step @ w.T + h @ rw[: 4 * n].T + b).chunk(4, 1)
        forget, keep = (forget + peepholes[0] * c).sigmoid(), (keep + peepholes[2] * c).sigmoid()
        c = forget * c + keep * candidate.tanh()
        h = (out + peepholes[1] * c).sigmoid() * c.tanh()
        steps.append(h)
    return torch.stack(steps, 2)


def both_ways(x, *pieces):
    return lstm(x, *pieces[:3]), lstm(x.flip(2), *pieces[3:]).flip(2)


def attend(queries, x, wq, wk, wv, wo):
    q, k, v = (torch.einsum("hsc,bct->bhts", w, y) for w, y in [(wq, queries), (wk, x), (wv, x)])
    return (F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2) @ wo).transpose(1, 2)


def recurrent_attention(x, w, rw, *rest):
    steps = []
    for step in x.unbind(2):
        z = step @ w + rest[-1]
        if steps:
            z = z + attend(steps[-1][..., None], x, *rest[:-1])[..., 0] @ rw
        steps.append(z.tanh())
    return torch.stack(steps, 2)


def squash(x):
    squares = x.square().sum(-1, keepdim=True)
    return squares / (1 + squares) * x / (squares + 1e-5).sqrt()


def capsules(x, w):
    guesses = torch.einsum("iod,bid->bio", w, x).unflatten(2, (2, 4))
    agreement = torch.zeros_like(guesses[..., :1])
    for _ in range(3):
        y = squash((agreement.softmax(2) * guesses).sum(1, keepdim=True))
        agreement = agreement + (guesses * y).sum(-1, keepdim=True)
    return y[:, 0]


def local_response(x):
    return x / (2 + 0.3 * F.avg_pool3d(x[:, None] ** 2, (3, 1, 1), 1, (1, 0, 0))[:, 0] * 3) ** 0.7


DENSE, LSTM, GRAVES = [(2, 3), (2,)], [(8, 3), (8, 2), (8,)], [(8, 3), (11, 2), (8,)]
PLAIN_LSTM, HEADS = layer("LSTM"), {"nHeads": 2, "headSize": 4, "projectInput": True}
PROJECTIONS = [(2, 4, 3), (2, 4, 3), (2, 4, 3), (8, 2)]
WINDOW = {"kernelSize": [2, 3], "stride": [2, 1], "padding": [1, 0], "convolutionMode": "Truncate"}

# fmt: off
case("DenseLayer", VECTOR, [*DENSE, (2,)], hasLayerNorm=True,
     formula=lambda x, w, b, g: (F.layer_norm(x @ w.T, [2], eps=1e-12) * g + b).tanh())
case("misc.ElementWiseMultiplicationLayer", VECTOR, [(3,), (3,)], nout=3,
     formula=lambda x, w, b: (x * w + b).tanh())
case("AutoEncoder", VECTOR, [*DENSE, (3,)], lambda x, w, b, _: (x @ w.T + b).tanh(),
     lossFunction="MSE", corruptionLevel=0.2)
case("PReLULayer", IMAGE, [(1, 4, 3)], inputShape=[3, 4, 6], sharedAxes=[3],
     formula=lambda x, w: torch.where(x > 0, x, x * w.permute(2, 1, 0)))
case("LocalResponseNormalization", IMAGE, [], local_response, n=3, k=2, alpha=0.3, beta=0.7)
case("Deconvolution2D", IMAGE, [(2,), (3, 2, 2, 3)], **WINDOW,
     formula=lambda x, b, w: F.conv_transpose2d(x, w, b, (2, 1), (1, 0)).tanh())
case("Deconvolution3D", VOLUME, [(2,), (1, 2, 3, 2, 3)], kernelSize=[1, 2, 3], stride=[1, 2, 1],
     dataFormat="NCDHW",
     formula=lambda x, b, w: F.conv_transpose3d(x, w.permute(4, 3, 0, 1, 2), b, (1, 2, 1)).tanh())
case("SeparableConvolution2D", IMAGE, [(2,), (2, 3, 2, 3), (2, 6)], depthMultiplier=2, **WINDOW,
     formula=lambda x, b, w, p: F.conv2d(
         F.conv2d(x, w.transpose(0, 1).reshape(6, 1, 2, 3), None, (2, 1), (1, 0), groups=3),
         p[..., None, None], b).tanh())
case("Convolution1DLayer", SEQUENCE, [(2,), (2, 3, 3)], kernelSize=[3, 1], stride=[1, 1],
     convolutionMode="Causal", formula=lambda x, b, w: F.conv1d(F.pad(x, (2, 0)), w, b).tanh())
case("LocallyConnected1D", SEQUENCE, [(4, 6, 2), (2,)], kernel=2, stride=1, padding=0, dilation=1,
     cm="Truncate", hasBias=True, inputSize=5, outputSize=4,
     formula=lambda x, w, b: (torch.einsum("bctk,tckn->bnt", x.unfold(2, 2, 1),
                                           w.unflatten(1, (3, 2))) + b[:, None]).tanh())
case("SubsamplingLayer", IMAGE, [], lambda x: F.avg_pool2d(x, (2, 3), (2, 1), (1, 0)),
     poolingType="AVG", avgPoolIncludePadInDivisor=True, **WINDOW)
case("GlobalPoolingLayer", IMAGE, [], lambda x: x.flatten(2).norm(3, 2), poolingType="PNORM",
     pnorm=3, collapseDimensions=True)
case("ZeroPaddingLayer", IMAGE, [], lambda x: F.pad(x, (3, 0, 1, 2)), padding=[1, 2, 3, 0])
case("convolutional.Cropping3D", VOLUME, [], lambda x: x[:, :, 1:, :2, 1:2],
     cropping=[1, 0, 0, 2, 1, 1])
case("Upsampling1D", SEQUENCE, [], lambda x: x.repeat_interleave(2, 2), size=[2, 2])
case("SpaceToDepthLayer", IMAGE, [], blockSize=2, dataFormat="NCHW",
     formula=lambda x: x.reshape(-1, 3, 2, 2, 3, 2).permute(0, 3, 5, 1, 2, 4).flatten(1, 3))
case("GravesBidirectionalLSTM", SEQUENCE, GRAVES * 2, lambda *given: sum(both_ways(*given)))
case("recurrent.Bidirectional", SEQUENCE, LSTM * 2, lambda *given: torch.mul(*both_ways(*given)),
     fwd=PLAIN_LSTM, bwd=PLAIN_LSTM, mode="MUL")
case("recurrent.LastTimeStep", SEQUENCE, LSTM, lambda *given: lstm(*given)[..., -1],
     underlying=PLAIN_LSTM)
case("util.MaskZeroLayer", SEQUENCE, LSTM, lstm, underlying=PLAIN_LSTM, maskingValue=0)
case("recurrent.TimeDistributed", SEQUENCE, DENSE, underlying=layer("DenseLayer"),
     formula=lambda x, w, b: (w @ x + b[:, None]).tanh())
case("misc.FrozenLayer", VECTOR, DENSE, lambda x, w, b: (x @ w.T + b).tanh(),
     layer=layer("DenseLayer"))
case("misc.RepeatVector", VECTOR, [], lambda x: x[..., None].repeat(1, 1, 4), n=4)
case("SelfAttentionLayer", SEQUENCE, PROJECTIONS, lambda x, *w: attend(x, x, *w), **HEADS)
case("LearnedSelfAttentionLayer", SEQUENCE, [(1, 3, 4), *PROJECTIONS], nQueries=4, **HEADS,
     formula=lambda x, q, *w: attend(q.expand(len(x), 3, 4), x, *w))
case("RecurrentAttentionLayer", SEQUENCE, [(3, 2), (2, 2), (2, 4, 2), *PROJECTIONS[1:], (2,)],
     recurrent_attention, activation="TANH", hasBias=True, timeSteps=5, **HEADS)
case("CapsuleLayer", SEQUENCE, [(3, 8, 5)], capsules, inputCapsules=3, inputCapsuleDimensions=5,
     capsules=2, capsuleDimensions=4, routings=3, hasBias=False)
case("CapsuleStrengthLayer", SEQUENCE, [], lambda x: x.norm(dim=2))
case("PrimaryCapsules", IMAGE, [(2, 3, 3, 4), (4,)], capsuleDimensions=2, channels=2, **WINDOW,
     dilation=[1, 1], hasBias=True, inputChannels=3, capsules=24,
     formula=lambda x, w, b: squash(F.conv2d(x, w.permute(3, 2, 0, 1), b, (2, 1), (1, 0))
                                    .reshape(len(x), -1, 2)))

vertex("MergeVertex", IMAGE * 2, lambda *x: torch.cat(x, 1))
vertex("ElementWiseVertex", SEQUENCE * 2, torch.maximum, op="Max")
vertex("ElementWiseVertex", VECTOR * 2, torch.sub, op="Subtract")
vertex("SubsetVertex", IMAGE, lambda x: x[:, 1:3], **{"from": 1, "to": 2})
vertex("StackVertex", VECTOR * 2, lambda *x: torch.cat(x))
vertex("UnstackVertex", VECTOR, lambda x: x[2:], **{"from": 1, "stackSize": 2})
vertex("ScaleVertex", VECTOR, lambda x: 3 * x, scaleFactor=3)
vertex("ShiftVertex", VECTOR, lambda x: x + 3, shiftFactor=3)
vertex("ReshapeVertex", IMAGE, lambda x: x.reshape(-1, 8, 9), newShape=[-1, 8, 9], reshapeOrder="c")
vertex("L2Vertex", VECTOR * 2, lambda a, b: (a - b).norm(dim=1, keepdim=True), eps=1e-8)
vertex("L2NormalizeVertex", IMAGE, lambda x: F.normalize(x, dim=(1, 2, 3)), eps=1e-8)
vertex("PoolHelperVertex", IMAGE, lambda x: x[:, :, 1:, 1:])
vertex("rnn.LastTimeStepVertex", SEQUENCE, lambda x: x[..., -1], maskArrayInputName="x0")
vertex("rnn.ReverseTimeSeriesVertex", SEQUENCE, lambda x: x.flip(2))
vertex("PreprocessorVertex", IMAGE, lambda x: x.flatten(1), preProcessor={
    "@class": f"{CONF}preprocessor.CnnToFeedForwardPreProcessor",
    "inputHeight": 4, "inputWidth": 6, "numChannels": 3})
# fmt: on


def write(path, vertices, inputs, values):
    names = list(vertices)
    configuration = {"networkInputs": inputs, "networkOutputs": names[-1:], "vertices": vertices}
    configuration["vertexInputs"] = {"v": inputs} if names == ["v"] else {"u": ["v"], "v": ["u"]}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("configuration.json", json.dumps(configuration))
        archive.writestr("coefficients.bin", nd4j(values) if len(values) else b"")
    return path


@pytest.mark.parametrize("name", CASES)
def test_outputs(name, random, tmp_path):
    configuration, shapes, sizes, formula = CASES[name]
    inputs = {f"x{i}": random.normal(size=(4, *shape)) for i, shape in enumerate(shapes)}
    pieces = [random.normal(size=size) for size in sizes]
    flat = [value for piece in pieces for value in piece.flat]
    path = write(tmp_path / "model.zip", {"v": configuration}, list(inputs), flat)
    expected = formula(*map(torch.tensor, [*inputs.values(), *pieces]))
    with (
        Opened(path, f"input_shapes={json.dumps(shapes)}") as ours,
        Predictor(ours, "batch=4") as predictor,
    ):
        np.testing.assert_allclose(predictor.run(inputs), expected, 1e-4, 1e-5)


@pytest.mark.parametrize(
    ("names", "count", "says"), [("v", 7, "holds 7"), ("v", 9, "holds 9"), ("uv", 16, "cycle")]
)
def test_bad_files(names, count, says, tmp_path):
    dense = {"@class": f"{CONF}graph.LayerVertex", "layerConf": {"layer": layer("DenseLayer")}}
    path = write(tmp_path / "model.zip", dict.fromkeys(names, dense), ["x"], [0.5] * count)
    with pytest.raises(RuntimeError, match=f"model.zip: .*({says})"):
        Opened(path)
