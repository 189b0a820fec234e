import os
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def data_home():
    folder = os.environ.get("SKLEARN_WFAIR_DATA")
    if not folder:
        pytest.skip("SKLEARN_WFAIR_DATA is not set")
    return Path(folder)
