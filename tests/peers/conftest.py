import numpy as np
import pytest
import torch

from twins import PATHS


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(params=PATHS)
def path(request):
    return PATHS[request.param]
