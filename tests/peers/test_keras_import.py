"""Models that Keras saves here and now, opened and compared with it."""

import numpy as np
import pytest

from binding import Opened
from keras_models import MODELS, as_keras_takes, by_name, disturb, draw_inputs, plain

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("keras_defaults")]

# Keras cannot write the constants or the slices of these to an .h5 file.
NOT_FOR_H5 = {"operations"}


def save(model, folder, form):
    """Returns the arguments that open it."""
    if form != "json":
        model.save(folder / f"model.{form}")
        return folder / f"model.{form}", ""
    (folder / "model.json").write_text(model.to_json())
    model.save_weights(folder / "model.weights.h5")
    return folder / "model.json", f"weights={folder}/model.weights.h5"


@pytest.mark.parametrize("name", MODELS)
def test_predictions(name, random, tmp_path):
    model = MODELS[name]()
    disturb(model, random)
    batches = [draw_inputs(model, random, *sizes) for sizes in [(1, 4), (3, 7), (5, 6)]]
    expected = [model.predict_on_batch(as_keras_takes(model, arrays)) for arrays in batches]
    for form in ["keras", "json"] if name in NOT_FOR_H5 else ["keras", "json", "h5"]:
        with Opened(*save(model, tmp_path, form)) as ours:
            for arrays, outputs in zip(batches, expected, strict=True):
                for output, values in by_name(model, outputs).items():
                    actual = ours.predict(plain(arrays), output)
                    np.testing.assert_allclose(
                        actual, values, 1e-5, 1e-5, err_msg=f"{form} {output}"
                    )
