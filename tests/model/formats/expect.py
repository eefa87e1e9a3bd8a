"""Write what each model file here must predict, and its tensors after one more step.

PyTorch computes both in float64, from the file's tensors and metadata alone.

    scripts/peers.sh python tests/model/formats/expect.py
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

Tensors = dict[str, Tensor]
Json = dict[str, Any]

# A network takes its tensors, its preprocessing and whether it trains. It gives the batch as the
# test reads it, the predictions and the loss.
Network = Callable[[Tensors, Json, bool], tuple[Json, Tensor, Tensor]]


def one_hot(column: Json, cell: str) -> list[float]:
    return [float(cell == category) for category in column["categories"]]


def table(tensors: Tensors, preprocessing: Json, trains: bool) -> tuple[Json, Tensor, Tensor]:
    rows = [["400.5", "green", "melon"], ["140", "red", "apple"], ["95", "green", "lime"]]
    weight, colour = preprocessing["x"]["columns"]
    (fruit,) = preprocessing["output_1"]["columns"]
    scaled = [(float(row[0]) - weight["mean"]) / weight["deviation"] for row in rows]
    x = torch.tensor([[scaled[i], *one_hot(colour, row[1])] for i, row in enumerate(rows)])
    x = torch.tanh(x @ tensors["dense_1.weight"] + tensors["dense_1.bias"])

    mean, variance = tensors["batch_norm_1.mean"], tensors["batch_norm_1.variance"]
    if trains:
        batch_variance, batch_mean = torch.var_mean(x, 0, correction=0)
        tensors["batch_norm_1.mean"] = (mean + batch_mean) / 2
        tensors["batch_norm_1.variance"] = (variance + batch_variance) / 2
        mean, variance = batch_mean, batch_variance
    x = (x - mean) / torch.sqrt(variance + 0.001)
    x = x * tensors["batch_norm_1.gamma"] + tensors["batch_norm_1.beta"]

    logits = x @ tensors["output_1.weight"] + tensors["output_1.bias"]
    loss = functional.cross_entropy(logits, torch.tensor([one_hot(fruit, row[2]) for row in rows]))
    return {"table": [["weight", "colour", "fruit"], *rows]}, logits.softmax(1), loss


def layers(tensors: Tensors, _preprocessing: Json, _trains: bool) -> tuple[Json, Tensor, Tensor]:
    images = (torch.arange(2 * 4 * 4 * 2) * 7 % 11 / 4 - 1).reshape(2, 4, 4, 2)
    targets = torch.tensor([[0.5, -1], [2, 0.25]])
    kernel = tensors["conv.weight"].permute(3, 2, 0, 1)
    x = functional.conv2d(images.permute(0, 3, 1, 2), kernel, tensors["conv.bias"]).relu()
    steps = x.permute(0, 2, 3, 1).reshape(2, 6, 3)

    lstm = {
        "weight_ih_l0": tensors["lstm.weight"].T,
        "weight_hh_l0": tensors["lstm.recurrent_weight"].T,
        "bias_ih_l0": tensors["lstm.bias"],
        "bias_hh_l0": torch.zeros(12),
    }
    x = torch.func.functional_call(torch.nn.LSTM(3, 3, batch_first=True), lstm, steps)[0][:, -1]
    x = x * torch.sigmoid(x * tensors["swish.slope"])

    outputs = x @ tensors["answer.weight"] + tensors["answer.bias"]
    arrays = {"x": images, "y": targets}
    batch = {name: {"shape": it.shape, "values": listed(it)} for name, it in arrays.items()}
    return batch, outputs, functional.mse_loss(outputs, targets)


def listed(tensor: Tensor) -> list[float]:
    return [round(value, 8) for value in tensor.flatten().tolist()]


def adam_step(stored: Tensors, name: str, gradient: Tensor, rate: float, number: int) -> Tensor:
    """Keras's formula, with its defaults."""
    first = torch.lerp(stored[f"training/first_moment/{name}"], gradient, 0.1)
    second = torch.lerp(stored[f"training/second_moment/{name}"], gradient**2, 0.001)
    size: float = rate * (1 - 0.999**number) ** 0.5 / (1 - 0.9**number)
    return size * first / (second.sqrt() + 1e-7)


def expect(path: Path, network: Network) -> Json:
    with safe_open(path, "pt") as file:
        stored = {name: file.get_tensor(name).double() for name in list(file.keys())}
        metadata = file.metadata()
    preprocessing = json.loads(metadata["preprocessing"])
    rate = json.loads(metadata["description"])["train"]["learning_rate"]
    number = int(json.loads(metadata["training"])["figures"]["updates"]) + 1

    tensors = {name: it for name, it in stored.items() if not name.startswith("training/")}
    learners = [name for name in tensors if f"training/first_moment/{name}" in stored]
    parameters = [tensors[name].requires_grad_() for name in learners]
    batch, predictions, _ = network(tensors, preprocessing, False)
    gradients = torch.autograd.grad(network(tensors, preprocessing, True)[2], parameters)
    for name, gradient in zip(learners, gradients, strict=True):
        tensors[name] = tensors[name] - adam_step(stored, name, gradient, rate, number)
    after_step = {name: listed(tensor) for name, tensor in tensors.items()}
    return batch | {"predictions": listed(predictions), "after_step": after_step}


def main() -> None:
    torch.set_default_dtype(torch.float64)
    networks: dict[str, Network] = {"1-table": table, "1-layers": layers}
    for name, network in networks.items():
        path = Path(__file__).with_name(f"{name}.safetensors")
        members = [f'"{key}": {json.dumps(it)}' for key, it in expect(path, network).items()]
        path.with_suffix(".json").write_text("{" + ",\n ".join(members) + "}\n")


if __name__ == "__main__":
    main()
