"""The convolution, pooling, shape and merging layers against PyTorch, in outputs and gradients.

A row's function gets a batch with channels first, and the layer's tensors as Ferrule lays them out.
"""

from functools import partial

import keras
import numpy as np
import pytest
import torch
from torch.nn import functional

from binding import Model
from twins import check_close, parse

LINE, IMAGE, VOLUME = (11, 6), (8, 9, 6), (4, 5, 6, 6)


def by_rank(name, x):
    return getattr(functional, name.replace("#", str(x.dim() - 2)))


def conv(x, weight, bias=None, pad=(), **options):
    return by_rank("conv#d", x)(
        functional.pad(x, pad), weight.movedim((-1, -2), (0, 1)), bias, **options
    )


def conv_transpose(x, weight, bias=None, **options):
    return by_rank("conv_transpose#d", x)(x, weight.movedim((-1, -2), (0, 1)), bias, **options)


def depthwise(x, weight, bias=None, **options):
    return conv(x, weight.flatten(2).unsqueeze(2), bias, groups=x.shape[1], **options)


def separable(x, depthwise_weight, weight, bias, **options):
    return conv(depthwise(x, depthwise_weight, **options), weight[None, None], bias)


def local(x, weight, bias, kernel, stride=1):
    image = x if x.dim() == 4 else x.unsqueeze(2)
    patches = functional.unfold(image, kernel, stride=stride).unflatten(1, (x.shape[1], -1))
    y = torch.einsum("nctp,ptcf->nfp", patches, weight.unflatten(1, (-1, x.shape[1])))
    return y + bias[:, None] if x.dim() == 3 else (y + bias[:, None]).unflatten(2, (3, -1))


def pool(name, *arguments, **options):
    return lambda x: by_rank(name, x)(x, *arguments, **options)


def norm_pool(p, size):
    return lambda x: by_rank("lp_pool#d", x)(x.abs(), p, size)


def space_to_depth(x, size=2):
    """PyTorch's channels vary slowest, and ours fastest."""
    return (
        functional.pixel_unshuffle(x, size)
        .unflatten(1, (x.shape[1], -1))
        .transpose(1, 2)
        .flatten(1, 2)
    )


def depth_to_space(x):
    return functional.pixel_shuffle(x.unflatten(1, (4, -1)).transpose(1, 2).flatten(1, 2), 2)


def last(function):
    """For a function that wants channels last."""
    return lambda x, **tensors: function(x.movedim(1, -1), **tensors).movedim(-1, 1)


def squash(s):
    n = s.square().sum(-1, keepdim=True)
    return s * n / ((1 + n) * (n + 1e-5).sqrt())


def primary_capsules(x, weight, bias):
    y = conv(x, weight, bias, stride=2).movedim(1, -1)
    return squash(y.reshape(len(x), -1, 4)).movedim(-1, 1)


def capsules(u, weight, bias=None):
    votes = torch.einsum("nid,idje->nije", u, weight.unflatten(2, (3, 4)))
    logits = torch.zeros(votes.shape[:3], dtype=u.dtype)
    for _ in range(3):
        v = squash(
            (logits.softmax(2)[..., None] * votes).sum(1) + (0 if bias is None else bias[:, 0])
        )
        logits = logits + (votes * v[:, None]).sum(-1)
    return v


def rational_tanh(x):
    u = 2 * x / 3
    return 1.7159 * u.sign() * (1 - 1 / (1 + u.abs() + u**2 + 1.41645 * u**4))


def dense_with_norm(x, weight, gain, bias):
    return functional.layer_norm(x @ weight, gain.shape, gain, bias, 1e-5)


ACTIVATIONS = {
    "hard_sigmoid": lambda x: (x / 6 + 0.5).clamp(0, 1),  # PyTorch's own has a float32 slope.
    "dl4j_hard_sigmoid": lambda x: (0.2 * x + 0.5).clamp(0, 1),
    "hard_tanh": functional.hardtanh,
    "hard_swish": lambda x: x * (x / 6 + 0.5).clamp(0, 1),
    "relu6": functional.relu6,
    "thresholded_relu": lambda x: functional.threshold(x, 1, 0),
    "thresholded_relu threshold=2": lambda x: functional.threshold(x, 2, 0),
    "selu": functional.selu,
    "elu alpha=0.3": partial(functional.elu, alpha=0.3),
    "leaky_relu alpha=0.01": functional.leaky_relu,
    "relu max_value=3 threshold=0.5 alpha=0.25": lambda x: torch.where(
        x > 0.5, x.clamp(max=3), (x - 0.5) / 4
    ),
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "gelu_sigmoid": lambda x: x * (1.702 * x).sigmoid(),
    "mish": functional.mish,
    "softsign": functional.softsign,
    "rectified_tanh": lambda x: x.tanh().relu(),
    "rational_tanh": rational_tanh,
    "cube": lambda x: x**3,
    "log_softmax": partial(functional.log_softmax, dim=1),
}

# fmt: off
ROWS = [
    ("conv3d filters=5 kernel=[2,3,2] stride=[1,2,1] padding=1", VOLUME,
     partial(conv, stride=(1, 2, 1), padding=1)),
    ("conv3d filters=4 kernel=2 dilation=2 groups=2", VOLUME, partial(conv, dilation=2, groups=2)),
    ("conv2d filters=18 kernel=3 groups=6 padding=causal", IMAGE,
     partial(conv, pad=(2, 0, 2, 0), groups=6)),
    ("conv_transpose1d filters=5 kernel=3 stride=2", LINE, partial(conv_transpose, stride=2)),
    ("conv_transpose2d filters=5 kernel=[4,3] stride=2 padding=1 output_padding=[0,1]", IMAGE,
     partial(conv_transpose, stride=2, padding=1, output_padding=(0, 1))),
    ("conv_transpose2d filters=9 kernel=3 stride=[3,2] dilation=2 groups=3", IMAGE,
     partial(conv_transpose, stride=(3, 2), dilation=2, groups=3)),
    ("conv_transpose2d filters=6 kernel=3 stride=2 groups=6 bias=false", IMAGE,
     partial(conv_transpose, stride=2, groups=6)),
    ("conv_transpose2d filters=2 kernel=2 shared_bias=false", IMAGE,
     lambda x, weight, bias: conv_transpose(x, weight) + bias.movedim(-1, 0)),
    ("conv_transpose3d filters=3 kernel=[2,3,2] stride=2", VOLUME,
     partial(conv_transpose, stride=2)),
    ("depthwise_conv2d kernel=[3,2] stride=2 padding=1", IMAGE,
     partial(depthwise, stride=2, padding=1)),
    ("depthwise_conv2d kernel=3 multiplier=3 dilation=2", IMAGE, partial(depthwise, dilation=2)),
    ("separable_conv2d filters=7 kernel=3 multiplier=2 padding=same", IMAGE,
     partial(separable, padding=1)),
    ("locally_connected1d filters=4 kernel=3", LINE, partial(local, kernel=(1, 3))),
    ("locally_connected2d filters=4 kernel=[3,2] stride=2", IMAGE,
     partial(local, kernel=(3, 2), stride=2)),
    ("max_pool2d size=2 stride=1 dilation=[2,3] padding=1", IMAGE,
     pool("max_pool#d", 2, 1, 1, (2, 3))),
    ("max_pool3d size=[2,3,2] stride=2 padding=1", VOLUME, pool("max_pool#d", (2, 3, 2), 2, 1)),
    ("avg_pool3d size=3 stride=2 padding=1", VOLUME,
     pool("avg_pool#d", 3, 2, 1, count_include_pad=False)),
    ("sum_pool1d size=3", LINE, lambda x: 3 * functional.avg_pool1d(x, 3)),
    ("sum_pool2d size=3 stride=2 padding=1", IMAGE,
     pool("avg_pool#d", 3, 2, 1, divisor_override=1)),
    ("sum_pool3d", VOLUME, pool("avg_pool#d", 2, divisor_override=1)),
    ("pnorm_pool1d size=3", LINE, norm_pool(2, 3)),
    ("pnorm_pool2d p=3", IMAGE, norm_pool(3, 2)),
    ("pnorm_pool3d p=1.5", VOLUME, norm_pool(1.5, 2)),
    ("global_pool mode=pnorm p=3", IMAGE, partial(torch.linalg.vector_norm, ord=3, dim=(2, 3))),
    ("global_pool mode=max axes=[1,3] keep_axes=true", VOLUME,
     partial(torch.amax, dim=(2, 4), keepdim=True)),
    ("lrn size=3 k=1.5 alpha=0.2 beta=0.6", IMAGE,
     partial(functional.local_response_norm, size=3, k=1.5, alpha=0.6, beta=0.6)),
    ("group_norm groups=3 epsilon=1e-5", IMAGE,
     lambda x, gamma, beta: functional.group_norm(x, 3, gamma, beta)),
    ("l2_normalize", IMAGE, lambda x: functional.normalize(x.flatten(1)).view(x.shape)),
    ("l2_normalize axes=-1", IMAGE, functional.normalize),
    ("dense units=7 layer_norm=true", LINE, last(dense_with_norm)),
    ("prelu shared_axes=[1,2]", IMAGE, lambda x, alpha: functional.prelu(x, alpha.flatten())),
    ("prelu", LINE, last(lambda x, alpha: x.relu() + alpha * x.clamp(max=0))),
    ("rrelu lower=0.25 upper=0.25", LINE, partial(functional.leaky_relu, negative_slope=0.25)),
    ("scale_features", LINE, last(lambda x, weight, bias: x * weight + bias)),
    ("slope_intercept slope=-2 intercept=0.5", LINE, lambda x: 0.5 - 2 * x),
    ("scale factor=3", LINE, lambda x: 3 * x),
    ("shift amount=3", LINE, lambda x: 3 + x),
    ("upsample1d size=3", LINE, partial(functional.interpolate, scale_factor=3)),
    ("upsample1d size=4 interpolation=linear", LINE,
     partial(functional.interpolate, scale_factor=4, mode="linear")),
    ("upsample2d size=[2,3] interpolation=linear", IMAGE,
     partial(functional.interpolate, scale_factor=(2, 3), mode="bilinear")),
    ("upsample3d size=[1,2,3]", VOLUME, partial(functional.interpolate, scale_factor=(1, 2, 3))),
    ("upsample3d interpolation=linear", VOLUME,
     partial(functional.interpolate, scale_factor=2, mode="trilinear")),
    ("pad1d padding=[2,1]", LINE, partial(functional.pad, pad=(2, 1))),
    ("pad2d padding=[[1,0],[2,3]]", IMAGE, partial(functional.pad, pad=(2, 3, 1, 0))),
    ("pad3d padding=[1,0,2]", VOLUME, partial(functional.pad, pad=(2, 2, 0, 0, 1, 1))),
    ("crop1d cropping=[0,3]", LINE, lambda x: x[..., :-3]),
    ("crop2d cropping=[[1,2],[3,0]]", IMAGE, lambda x: x[..., 1:-2, 3:]),
    ("crop3d cropping=1", VOLUME, lambda x: x[..., 1:-1, 1:-1, 1:-1]),
    ("space_to_depth size=3", (6, 9, 2), partial(space_to_depth, size=3)),
    ("depth_to_space", (3, 5, 12), depth_to_space),
    ("reshape shape=[4,-1,3]", IMAGE, last(lambda x: x.reshape(len(x), 4, -1, 3))),
    ("reshape shape=[6,11] order=column_major", LINE, last(lambda x: x.mT.reshape(-1, 11, 6).mT)),
    ("permute axes=[3,1,2]", IMAGE, last(lambda x: x.permute(0, 3, 1, 2))),
    ("subset from=1 to=3", VOLUME, lambda x: x[:, 1:4]),
    ("primary_capsules dimensions=4 channels=2 kernel=3", IMAGE, primary_capsules),
    ("capsule capsules=3 dimensions=4", LINE, last(capsules)),
    ("capsule capsules=3 dimensions=4 bias=true", LINE, last(capsules)),
    ("capsule_strength", LINE, partial(torch.linalg.vector_norm, dim=1)),
    *((f"activation activation={name}", LINE, function) for name, function in ACTIVATIONS.items()),
]
# fmt: on


def check(layers, shape, function, path, random):
    """The layer named "front" learns from the gradient of the others' input."""
    texts = [f"dense name=front units={shape[-1]}", *layers, "loss loss=squared_error"]
    description = {"inputs": {"x": shape}, "layers": [parse(text) for text in texts]}
    x = random.normal(0, 2, (4, *shape))
    with Model(description, path.dtype, path.isa) as model:
        for name, tensor in model.tensors().items():
            model.set_tensor(name, tensor + random.uniform(-0.3, 0.3, tensor.shape))
        before = {name: torch.tensor(a, requires_grad=True) for name, a in model.tensors().items()}
        own = {name.split(".")[1]: t for name, t in before.items() if not name.startswith("front")}
        inner = torch.from_numpy(x) @ before["front.weight"] + before["front.bias"]
        theirs = function(inner.movedim(-1, 1), **own).movedim(1, -1)
        check_close("outputs", model.predict({"x": x}), theirs.detach().numpy(), path.tolerance)

        target = random.normal(0, 100, theirs.shape)
        functional.mse_loss(theirs, torch.from_numpy(target)).backward()
        model.train({"x": x, "y": target}, "optimizer=sgd, learning_rate=1, epochs=1")
        for name, after in model.tensors().items():
            expected = (before[name] - before[name].grad).detach().numpy()
            check_close(name, after, expected, path.tolerance)


@pytest.mark.parametrize(("layer", "shape", "function"), ROWS, ids=[row[0] for row in ROWS])
def test_layer(layer, shape, function, path, random):
    check([layer], shape, function, path, random)


MERGES = {
    "subtract": torch.sub,
    "multiply": torch.mul,
    "average": lambda a, b: (a + b) / 2,
    "maximum": torch.maximum,
    "minimum": torch.minimum,
    "dot": lambda a, b: (a * b).sum(1, keepdim=True),
    "l2_distance": lambda a, b: (a - b).flatten(1).norm(dim=1, keepdim=True),
}


@pytest.mark.parametrize("layer", MERGES)
def test_merge(layer, path, random):
    halves = ["subset name=a from=0 to=2", "subset name=b from=3 to=5 inputs=front"]
    function = MERGES[layer]
    check([*halves, f"{layer} inputs=a,b"], LINE, lambda x: function(*x.chunk(2, 1)), path, random)


def test_space_to_batch_makes_a_dilated_convolution(path, random):
    layers = ["space_to_batch size=[2,3] padding=[2,3]", "conv2d filters=4 kernel=3"]
    dilated = partial(conv, dilation=(2, 3), padding=(2, 3))
    check([*layers, "batch_to_space size=[2,3]"], IMAGE, dilated, path, random)


@pytest.mark.parametrize("padding", ["same", "valid"])
@pytest.mark.parametrize("kernel", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("stride", [1, 2, 3])
def test_transposed_padding_is_that_of_keras(padding, kernel, stride, random):
    x = random.normal(size=(2, 4, 5, 3)).astype(np.float32)
    theirs = keras.layers.Conv2DTranspose(2, kernel, stride, padding, bias_initializer="ones")
    expected = theirs(x).detach().numpy().astype(np.float64)
    layer = f"conv_transpose2d name=it filters=2 kernel={kernel} stride={stride} padding={padding}"
    with Model({"inputs": {"x": x.shape[1:]}, "layers": [parse(layer)]}) as model:
        for name, values in zip(["it.weight", "it.bias"], theirs.get_weights(), strict=True):
            model.set_tensor(name, values)
        check_close("outputs", model.predict({"x": x}), expected, 1e-5)
