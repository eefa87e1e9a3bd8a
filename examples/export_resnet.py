"""Download a ResNet-18 that was trained on ImageNet, and write it as ONNX.

python examples/export_resnet.py resnet18.onnx
"""

import sys

import timm
import torch

torch.onnx.export(
    timm.create_model("resnet18.a1_in1k", pretrained=True).eval(),
    (torch.zeros(2, 3, 224, 224),),
    sys.argv[1],
    input_names=["image"],
    output_names=["scores"],
    dynamic_axes={"image": {0: "batch"}},
    # With onnxscript 0.5, the newer exporter gives one bias to two convolutions of the same input.
    dynamo=False,
)
