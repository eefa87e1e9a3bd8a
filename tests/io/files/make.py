"""Makes the files in this folder with NumPy, so that the readers are tried on its own bytes."""

import zipfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
COUNTS = np.arange(24).reshape(2, 3, 4)


def make_types() -> None:
    """Each member is named TYPE_ORDER_VERSION; test_arrays.c works out the same values."""
    values = {"f": (COUNTS - 12) / 8, "i": (COUNTS - 12) * 10, "u": COUNTS * 11, "b": COUNTS % 3}
    types = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]
    cases = [(end + name, order) for name in types for end in "<>" for order in "CF"]
    with zipfile.ZipFile(HERE / "types.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        for index, (dtype, order) in enumerate(cases):
            array = values[dtype[1]].astype(dtype, order="F" if order == "F" else "C")
            version = 1 + index % 3
            name = f"{dtype[1:]}_{'big' if dtype[0] == '>' else 'little'}_{order}_{version}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(version, 0))


def make_sequences() -> None:
    """The same three sequences, with a class at each step, in three forms."""
    lengths = np.array([2, 1, 3])
    mask = np.arange(4) < lengths[:, None]
    x = np.where(mask[..., None], COUNTS.reshape(3, 4, 2), np.nan)
    y = np.where(mask, np.arange(12).reshape(3, 4) % 3, -100)
    np.savez(HERE / "padded.npz", x=x, y=y, lengths=lengths)
    np.savez(HERE / "packed.npz", x=x[mask], y=y[mask], starts=np.cumsum([0, *lengths]))
    np.savez(HERE / "turned.npz", x_test=x.transpose(0, 2, 1), y_test=y, x_test_mask=mask)


def main() -> None:
    make_types()
    make_sequences()
    x = COUNTS.reshape(6, 4).astype("float32")
    y = np.array([0, 1, 2, 0, 1, 2])
    np.save(HERE / "matrix.npy", x)
    np.save(HERE / "labels.npy", y)
    np.save(HERE / "halves.npy", np.array([2**-24, 2**-14, 65504, -0.1, np.inf], "float16"))
    np.save(HERE / "objects.npy", np.array([[1], [2, 3]], dtype=object))
    np.save(HERE / "records.npy", np.zeros(2, dtype=[("a", "f4"), ("b", "i4")]))
    np.savez(HERE / "extras.npz", X=x, y=y, names=["a", "b", "c"], mean=x.mean(axis=0), seed=7)
    np.savez(HERE / "text_labels.npz", x=x, y=list("abcabc"))
    np.savez_compressed(
        HERE / "keras.npz", x_train=x[:4], y_train=y[:4], x_test=x[4:], y_test=y[4:]
    )


if __name__ == "__main__":
    main()
