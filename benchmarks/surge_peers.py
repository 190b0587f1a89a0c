"""Peer surge detectors, as statistics that alert above a threshold. Rows are runs, columns windows."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from socioscope.models.arrays import Floats

_GLRNB = """
suppressMessages(library(surveillance))
given <- commandArgs(TRUE)
counts <- as.matrix(read.table(given[1])); means <- as.matrix(read.table(given[2]))
values <- sapply(seq_len(nrow(counts)), function(run) {
  series <- create.disProg(week = seq_len(ncol(counts)), observed = counts[run, ], state = 0 * counts[run, ])
  control <- list(range = seq_len(ncol(counts)), mu0 = means[run, ], alpha = as.numeric(given[3]),
                  c.ARL = 1e6, M = 24, dir = "inc", ret = "value")
  algo.glrnb(series, control)$upperbound
})
write.table(t(values), row.names = FALSE, col.names = FALSE)
"""


def ears(counts: Floats, guard: int = 2) -> Floats:
    """EARS C2, or C1 with no guard band: standard deviations above the mean of seven earlier windows."""
    past = sliding_window_view(counts, 7, axis=-1)[..., : -guard - 1, :]
    scores = (counts[..., 7 + guard :] - past.mean(axis=-1)) / np.maximum(past.std(axis=-1, ddof=1), 1e-9)
    return np.concatenate([np.zeros((*counts.shape[:-1], 7 + guard)), scores], axis=-1)


def glrnb(counts: Floats, means: Floats, dispersion: float) -> Floats:
    """The statistic of R's `surveillance::algo.glrnb`, given the in-control means and dispersion."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, name)) for name in ("glrnb.R", "counts", "means")]
        Path(paths[0]).write_text(_GLRNB)
        np.savetxt(paths[1], counts, "%d")
        np.savetxt(paths[2], means, "%.6g")
        done = subprocess.run(
            ["Rscript", *paths, str(dispersion)], capture_output=True, text=True, check=True
        )
    return np.loadtxt(done.stdout.splitlines(), ndmin=2)
