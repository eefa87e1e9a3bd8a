"""The limits of docs/limits.md that take an ONNX graph or a real image to exceed."""

import struct
import subprocess
import zlib

import pytest
from onnx import helper

from binding import BUILD
from onnx_graphs import Graph


def expect_refused(says, *arguments):
    command = ["sh", "-c", 'ulimit -v 262144; exec "$@" --threads 1', "sh", BUILD / "ferrule"]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert says in done.stderr


def nested(graph, x):
    true, node = graph.constant(True), helper.make_node("Relu", [x], ["y0"])
    plain = inner = helper.make_graph([node], "g", [], [helper.make_empty_tensor_value_info("y0")])
    for depth in range(1, 18):
        node = helper.make_node("If", [true], [f"y{depth}"], then_branch=inner, else_branch=plain)
        inner = helper.make_graph(
            [node], "g", [], [helper.make_empty_tensor_value_info(f"y{depth}")]
        )
    graph.nodes.append(node)
    return node.output[0]


def long(graph, x):
    return graph("Sum", *[x] * (2**16 + 1))


def large(graph, x):
    wide = graph("Expand", x, [1, 12_000])
    return graph("Resize", wide, "", [1.0, 1.7], mode="cubic")  # By a matrix.


@pytest.mark.parametrize(
    ("make", "says"), [(nested, "over 16 deep"), (long, "over 65536"), (large, "over 134217728")]
)
def test_onnx(make, says, tmp_path):
    graph = Graph()
    output = make(graph, graph.input("x", ["batch", 1]))
    expect_refused(says, "summary", graph.save(tmp_path / "model.onnx", output))


def png_with_metadata():
    def chunk(kind, contents):
        return (
            struct.pack(">I", len(contents))
            + kind
            + contents
            + struct.pack(">I", zlib.crc32(kind + contents))
        )

    header = chunk(b"IHDR", struct.pack(">2I5B", 1, 1, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + struct.pack(">I", 2**26 + 1) + b"eXIf" + bytes(99)


def jpeg_with_scans():
    def segment(marker, contents):
        return bytes([255, marker]) + struct.pack(">H", len(contents) + 2) + contents

    tables = segment(0xDB, b"\0" + b"\1" * 64) + segment(0xC4, b"\0\1" + bytes(16))
    frame = segment(0xC2, struct.pack(">B2H4B", 8, 8, 8, 1, 1, 0x11, 0))
    scan = segment(0xDA, b"\1\1\0\0\0\0") + b"\x7f"
    return b"\xff\xd8" + tables + frame + scan * 501 + b"\xff\xd9"


@pytest.mark.parametrize(
    ("make", "says"), [(png_with_metadata, "limit of 64 MiB"), (jpeg_with_scans, "over 500 scans")]
)
def test_images(make, says, tmp_path):
    for name in "a", "b":
        (tmp_path / name).mkdir()
        (tmp_path / name / "image.png").write_bytes(make())
    expect_refused(says, "train", "--data", tmp_path, "--out", tmp_path / ".model")
