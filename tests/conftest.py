import os
from pathlib import Path

import pytest
from hypothesis import settings

from gbsr_tf.runtime import prepare_tensorflow

prepare_tensorflow()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=["tf", "compiled"])
def kernels(request):
    """The name of each kernel path. Without a compiler the second fails: both are promised."""
    return request.param


@pytest.fixture
def benchmark_dir():
    if not os.environ.get("GBSR_DATA_DIR"):
        pytest.skip("GBSR_DATA_DIR does not name a copy of the benchmarks")
    return Path(os.environ["GBSR_DATA_DIR"])
