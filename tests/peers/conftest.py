import os

import numpy as np
import pytest
import torch

from twins import PATHS

os.environ["KERAS_BACKEND"] = "torch"  # Read when Keras is first imported.
torch.set_num_threads(1)  # The networks are too small to gain from more.


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(params=PATHS)
def path(request):
    return PATHS[request.param]


@pytest.fixture
def keras_defaults():
    """Keras as users have it, whatever other tests have set."""
    import keras

    floatx, policy = keras.config.floatx(), keras.config.dtype_policy()
    keras.config.set_floatx("float32")
    keras.config.set_dtype_policy("float32")
    keras.utils.set_random_seed(0)
    yield
    keras.config.set_floatx(floatx)
    keras.config.set_dtype_policy(policy)
