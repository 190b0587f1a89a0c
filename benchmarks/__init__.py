"""Every figure that the docs quote. `python -m benchmarks NAME` runs the module NAME's `run()`."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
