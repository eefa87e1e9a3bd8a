"""The Python side of python_step.py, which does as fit.c does.

Usage: fit.py DESCRIPTION COUNT WIDTH EPOCHS [on_step]
"""

import sys
import time

import numpy as np

import ferrule


class EveryStep(ferrule.Callback):
    def on_step(self, run: ferrule.Run) -> None:
        pass


def main() -> None:
    count, width, epochs = map(int, sys.argv[2:5])
    callbacks = [EveryStep()] if sys.argv[5:] else []
    given = sys.stdin.buffer
    x = np.frombuffer(given.read(4 * count * width), np.float32).reshape(count, width)
    y = np.frombuffer(given.read(4 * count), np.int32)
    model = ferrule.load(sys.argv[1], threads=1)
    while given.read(1):
        start = time.process_time()
        history = model.fit(x, y, epochs=epochs, callbacks=callbacks, progress=False)
        print(time.process_time() - start, history.loss[-1], flush=True)


if __name__ == "__main__":
    main()
