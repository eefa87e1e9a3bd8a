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
