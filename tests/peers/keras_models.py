"""Small Keras models that between them use every layer and option that can be imported."""

import keras
import numpy as np
from keras import layers as L
from keras import ops

VOCABULARY = 9
MODELS = {}


def model(function):
    MODELS[function.__name__] = function
    return function


def chain(name, shape, make_layers, dtype=None):
    MODELS[name] = lambda: keras.Sequential([keras.Input(shape, dtype=dtype), *make_layers()])


def tokens(name, make_layers, length=None):
    def with_embedding():
        return [L.Embedding(VOCABULARY, 4, mask_zero=True), *make_layers()]

    chain(name, (length,), with_embedding, "int32")


ACTIVATIONS = """relu relu6 leaky_relu elu celu selu gelu silu mish softplus softsign sigmoid tanh
    hard_sigmoid hard_tanh hard_silu softmax log_softmax exponential log_sigmoid tanh_shrink
    soft_shrink hard_shrink sparse_sigmoid squareplus linear"""
FIRST = {"data_format": "channels_first"}
EACH_STEP = {"return_sequences": True}

chain("mlp", (5,), lambda: [L.Dense(7, "relu"), L.BatchNormalization(), L.Dense(3, "softmax")])
chain(
    "activation_layers",
    (3, 4),
    lambda: [
        L.Dense(4, L.LeakyReLU(0.1)),
        L.LeakyReLU(),
        L.Dense(4, L.PReLU()),
        L.PReLU(shared_axes=[1]),
        L.ELU(0.7),
        L.Dense(4),
        L.ReLU(1.5, 0.2, 0.3),
        L.Dense(4),
        L.ReLU(6),
        L.Softmax(axis=1),
        L.Dense(4),
        L.ReLU(),
        L.Identity(),
        L.Dense(4),
        L.Softmax(),
    ],
)
chain(
    "noise",
    (4, 3),
    lambda: [
        L.Dropout(0.3),
        L.SpatialDropout1D(0.3),
        L.GaussianNoise(0.5),
        L.GaussianDropout(0.3),
        L.AlphaDropout(0.3),
        L.ActivityRegularization(l2=0.1),
        L.Dense(2),
    ],
)
chain(
    "normalizations",
    (4, 3, 6),
    lambda: [
        L.LayerNormalization(),
        L.LayerNormalization(axis=[2, 3], epsilon=1e-5),
        L.GroupNormalization(2),
        L.BatchNormalization(axis=2, scale=False),
        L.BatchNormalization(axis=1, center=False),
        L.GroupNormalization(-1),
        L.RMSNormalization(),
        L.UnitNormalization(axis=[1, 3]),
    ],
)
chain(
    "preprocessing",
    (6, 7, 3),
    lambda: [
        L.Resizing(6, 7),
        L.RandomFlip(),
        L.RandomRotation(0.2),
        L.CenterCrop(3, 4),
        L.Rescaling(0.5, -1),
        L.Rescaling([1.0, 2.0, 3.0]),
        L.Normalization(),
        L.Normalization(axis=(1, 3), invert=True),
        L.Normalization(axis=None),
        L.Normalization(mean=[1.0, 0.0, -1.0], variance=[4.0, 2.0, 9.0]),
    ],
)
chain(
    "convnet",
    (None, None, 3),
    lambda: [
        L.Conv2D(4, (3, 2), strides=2, padding="same", activation="relu"),
        L.ZeroPadding2D(((1, 2), (2, 1))),
        L.Conv2D(6, 2, dilation_rate=2, groups=2, use_bias=False),
        L.MaxPooling2D(3, 1, "same"),
        L.DepthwiseConv2D(2, depth_multiplier=2, padding="same"),
        L.UpSampling2D((2, 3), interpolation="bilinear"),
        L.SeparableConv2D(5, 3, depth_multiplier=2, activation="tanh"),
        L.Cropping2D(((0, 1), (1, 0))),
        L.AveragePooling2D(2),
        L.GlobalAveragePooling2D(),
        L.Dense(2),
    ],
)
chain(
    "channels_first",
    (3, 7, 6),
    lambda: [
        L.Conv2D(4, 3, padding="same", **FIRST),
        L.BatchNormalization(axis=1),
        L.ReLU(),
        L.MaxPooling2D(**FIRST),
        L.PReLU(),
        L.UpSampling2D(**FIRST),
        L.Conv2D(2, 2, activation="softmax", **FIRST),
        L.Conv2DTranspose(3, 2, **FIRST),
    ],
)
chain("flattened_first", (2, 5, 4), lambda: [L.Conv2D(3, 2, **FIRST), L.Flatten(), L.Dense(2)])
chain(
    "flattened_last", (2, 5, 4), lambda: [L.Conv2D(3, 2, **FIRST), L.Flatten(**FIRST), L.Dense(2)]
)
chain(
    "one_axis",
    (None, 3),
    lambda: [
        L.Conv1D(4, 3, padding="causal", dilation_rate=2),
        L.DepthwiseConv1D(2, padding="same"),
        L.UpSampling1D(3),
        L.SeparableConv1D(3, 2, strides=2),
        L.ZeroPadding1D((1, 2)),
        L.Cropping1D((1, 0)),
        L.MaxPooling1D(2, padding="same"),
        L.Conv1DTranspose(2, 3, strides=2),
        L.GlobalMaxPooling1D(keepdims=True),
    ],
)
chain(
    "three_axes",
    (3, 4, 5, 2),
    lambda: [
        L.Conv3D(3, 2, padding="same"),
        L.UpSampling3D((1, 2, 1)),
        L.ZeroPadding3D(),
        L.AveragePooling3D(2),
        L.Conv3DTranspose(2, 2),
        L.Cropping3D(((1, 0), (0, 1), (1, 1))),
        L.MaxPooling3D(),
        L.GlobalMaxPooling3D(),
    ],
)
chain(
    "reshaping",
    (12,),
    lambda: [
        L.RepeatVector(2),
        L.Reshape((2, -1, 3)),
        L.Permute((3, 1, 2)),
        L.Dense(2),
        L.Flatten(),
        L.Dense(2),
    ],
)
chain(
    "recurrent",
    (None, 3),
    lambda: [
        L.LSTM(4, recurrent_activation="hard_sigmoid", **EACH_STEP),
        L.GRU(3, reset_after=False, **EACH_STEP),
        L.GRU(3, go_backwards=True, **EACH_STEP),
        L.SimpleRNN(3, "relu", use_bias=False, **EACH_STEP),
        L.RNN(L.GRUCell(3), **EACH_STEP),
        L.Bidirectional(L.LSTM(2, **EACH_STEP), "mul"),
        L.Bidirectional(L.GRU(2)),
    ],
)
chain(
    "masking",
    (None, 3),
    lambda: [
        L.Masking(2.0),
        L.LSTM(4, **EACH_STEP),
        L.Dense(3),
        L.GRU(4),
        L.Dense(2, "softmax"),
    ],
)
chain(
    "each_frame",
    (None, 4, 4, 2),
    lambda: [
        L.TimeDistributed(
            keras.Sequential([L.Conv2D(3, 2), L.BatchNormalization(), L.MaxPooling2D()])
        ),
        L.TimeDistributed(L.Flatten()),
        L.LSTM(3, **EACH_STEP),
        L.TimeDistributed(L.Dense(2, "sigmoid")),
    ],
)

# What padding holds shows in the output, and to any layer that ignores the mask.
tokens("tagger", lambda: [L.LSTM(3, **EACH_STEP), L.Dense(4, "softmax")])
tokens(
    "bare_tagger", lambda: [L.GRU(3, go_backwards=True, **EACH_STEP), L.SimpleRNN(2, **EACH_STEP)]
)
tokens(
    "two_way_tagger",
    lambda: [L.Bidirectional(L.LSTM(3, **EACH_STEP)), L.Dense(2), L.Activation("tanh")],
)
tokens("mask_dropped", lambda: [L.Conv1D(3, 3, padding="same"), L.LSTM(2)])
tokens(
    "mask_flattened",
    lambda: [L.GRU(3, **EACH_STEP), L.LayerNormalization(), L.Flatten(), L.Dense(2)],
    6,
)
chain(
    "text_convolutions",
    (13,),
    lambda: [
        L.Embedding(VOCABULARY, 4),
        L.Conv1D(5, 3, activation="relu"),
        L.MaxPooling1D(),
        L.Conv1D(3, 2),
        L.Flatten(),
        L.Dense(2),
    ],
    "int32",
)
tokens("mask_max", lambda: [L.LSTM(3, **EACH_STEP), L.GlobalMaxPooling1D()])
tokens(
    "mask_mean",
    lambda: [L.Dense(3, "exponential"), L.UnitNormalization(), L.GlobalAveragePooling1D()],
)


@model
def every_activation():
    x = keras.Input((4,))
    return keras.Model(x, L.Concatenate()([L.Dense(2, name)(x) for name in ACTIVATIONS.split()]))


@model
def transposed():
    x = keras.Input((None, None, 2))
    forms = [(k, s, p, None) for k in (1, 2, 3, 4) for s in (1, 2, 3) for p in ("same", "valid")]
    forms += [(3, 2, "same", 1), (3, 2, "same", 0), (4, 3, "same", 2), (3, 2, "valid", 1)]
    return keras.Model(x, [L.Conv2DTranspose(2, *form)(x) for form in forms])


@model
def merges():
    a, b, c = keras.Input((3, 4)), keras.Input((3, 4)), keras.Input((4,))
    kinds = L.Add, L.Subtract, L.Multiply, L.Average, L.Maximum, L.Minimum
    joined = L.Concatenate(axis=1)([*(kind()([a, b]) for kind in kinds), L.Multiply()([a, c])])
    dots = [
        L.Dot(axes, normalize)(pair)
        for axes, normalize, pair in [
            (1, True, [c, L.Dense(4)(c)]),
            (2, False, [a, b]),
            ((1, 1), True, [a, b]),
            ((2, 1), False, [a, c]),
            ((1, 2), False, [c, a]),
        ]
    ]
    return keras.Model([a, b, c], [joined, *dots])


@model
def merged_masks():
    a, b = (keras.Input((5,), dtype="int32") for _ in range(2))
    plain = keras.Input((5, 4))
    embed = L.Embedding(VOCABULARY, 4, mask_zero=True)
    x, y = embed(a), embed(b)
    merged = [
        kind()(pair) for kind in (L.Add, L.Multiply, L.Concatenate) for pair in ([x, y], [x, plain])
    ]
    merged += [L.Add()([x, L.Dense(4)(x)]), L.Concatenate(axis=1)([plain, x])]
    return keras.Model([a, b, plain], [L.GRU(2, **EACH_STEP)(each) for each in merged])


@model
def given_mask():
    x, mask = keras.Input((5, 3)), keras.Input((5,), dtype="bool")
    return keras.Model([x, mask], L.LSTM(3, **EACH_STEP)(x, mask=mask))


@model
def nested_and_shared():
    inner = keras.Input((4,))
    dense = L.Dense(4, "tanh", name="twice")
    hidden = L.BatchNormalization()(dense(dense(inner)))
    frozen = L.Dense(4, trainable=False)(hidden)
    tower = keras.Model(inner, [L.Dense(4)(frozen), L.Dense(1, name="unused")(hidden)])
    tail = keras.Sequential([L.Dense(4, name="namesake"), L.BatchNormalization(), L.Dense(2)])
    a, b = keras.Input((4,), name="a"), keras.Input((4,), name="b")
    left, right = tower(a)[0], tower(L.Dense(4, name="namesake")(b))[0]
    difference = L.Subtract(name="difference")([left, right])
    return keras.Model({"b": b, "a": a}, {"gap": difference, "score": tail(difference)})


@model
def sequence_to_sequence():
    source, target = keras.Input((None,), dtype="int32"), keras.Input((None, 3))
    embedded = L.Embedding(VOCABULARY, 4, mask_zero=True)(source)
    _, *states = L.Bidirectional(L.LSTM(2, return_state=True))(embedded)
    start = [L.Concatenate()([states[i], states[i + 2]]) for i in range(2)]
    steps, hidden, _ = L.LSTM(4, return_state=True, **EACH_STEP)(target, initial_state=start)
    halves = L.Bidirectional(L.GRU(2, **EACH_STEP), merge_mode=None)(steps)
    return keras.Model([source, target], [L.Dense(3)(halves[1]), hidden])


@model
def transformer():
    x = keras.Input((None,), dtype="int32")
    y = L.Embedding(VOCABULARY, 6, mask_zero=True)(x)
    seen = L.MultiHeadAttention(2, 3, value_dim=2)(y, y, use_causal_mask=True)
    y = L.LayerNormalization()(L.Add()([y, seen]))
    y = L.Add()([y, L.Dense(6, "gelu")(y)])
    return keras.Model(x, L.Dense(2)(L.GlobalAveragePooling1D()(y)))


@model
def attentions():
    query, source = keras.Input((None, 4)), keras.Input((None,), dtype="int32")
    value = L.Embedding(VOCABULARY, 4, mask_zero=True)(source)
    key = L.Dense(4)(value)
    return keras.Model(
        [query, source],
        [
            L.MultiHeadAttention(2, 3, output_shape=5, use_bias=False)(
                query=query, value=value, key=key
            ),
            L.Attention()([query, value]),
            L.Attention(use_scale=True)([query, value, key]),
            L.Attention()([query, query], use_causal_mask=True),
            L.Attention()([value, query]),
            L.Attention(use_scale=True, score_mode="concat")([query, value]),
            L.AdditiveAttention()([value, key]),
        ],
    )


@model
def operations():
    x = keras.Input((None, 4))
    y = L.Dense(4)(x)
    y = ops.gelu(x + y) * 2 - y / np.array([1, 2, 3, 4], "float32") + (1 - ops.sigmoid(y)) ** 2
    pooled = ops.mean(y, axis=1) * y[:, -1] + ops.max(-y, axis=1) + ops.exp(ops.tanh(y[:, 0, :]))
    wide = ops.concatenate([pooled[:, 1:3], ops.sqrt(ops.abs(pooled))], axis=-1)
    square = ops.transpose(ops.reshape(wide, (-1, 2, 3)), (0, 2, 1))
    last = ops.squeeze(ops.expand_dims(square, 1), 1)[..., 1]
    return keras.Model(
        x, ops.softmax(last + ops.matmul(square, ops.transpose(square, (0, 2, 1)))[:, 0])
    )


def disturb(built, random):
    """Weights at zero or one would hide a mix-up."""
    for weight in built.weights:
        if "int" not in weight.dtype:
            values = ops.convert_to_numpy(weight) + random.uniform(-0.4, 0.4, weight.shape)
            weight.assign(values)
    for layer in built.layers:
        if isinstance(layer, L.Normalization):
            layer.finalize_state()


def draw_inputs(built, random, batch, length):
    """Arrays by name. Masks have gaps and padding at either end, but never cover all."""
    arrays = {}
    for given in built.inputs:
        shape = batch, *(size or length for size in given.shape[1:])
        kept = random.random(shape[:2]) < 0.6
        kept[:, shape[1] // 2] = True
        if given.dtype == "float32":
            values = random.normal(size=shape).astype("float32")
            if any(isinstance(layer, L.Masking) for layer in built.layers):
                values[~kept] = 2
        else:
            values = random.integers(1, VOCABULARY, shape, "int32") * kept
        arrays[given._keras_history.operation.name] = values.astype(given.dtype)
    return arrays


def as_keras_takes(built, arrays):
    if len(arrays) == 1:
        return next(iter(arrays.values()))
    return arrays if isinstance(built.input, dict) else list(arrays.values())


def by_name(built, outputs):
    """An only output has no name."""
    if isinstance(outputs, np.ndarray):
        return {None: outputs}
    if isinstance(outputs, dict):
        return outputs
    return dict(zip(built.output_names, outputs, strict=True))


def plain(arrays):
    return {name: array * 1.0 if array.dtype == bool else array for name, array in arrays.items()}
