"""Write the examples that ragged-gru is timed on: python bench/ragged.py FILE.npz"""

import sys
from pathlib import Path

import numpy as np

BATCH, STEPS, CHANNELS, CLASSES = 32, 64, 32, 10


def write(path: Path, batches: int = 8) -> None:
    """The values differ from batch to batch, but each has the lengths that the peers' one has."""
    random = np.random.default_rng(0)
    np.savez(
        path,
        x=random.standard_normal((batches * BATCH, STEPS, CHANNELS), np.float32),
        y=random.integers(CLASSES, size=batches * BATCH),
        lengths=np.tile(STEPS - 7 * np.arange(BATCH) % 57, batches),
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write(Path(sys.argv[1]))
