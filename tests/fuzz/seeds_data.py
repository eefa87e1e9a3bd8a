"""Data files of every format."""

import gzip
import io
import struct

import numpy as np

from binding import ROOT
from test_dl4j_layers import nd4j

TABLES = [
    ("weight,colour,fruit\n150,red,apple\n120,green,lime\nNA,green,melon\n7,red,lime\n", ""),
    ('sep=;\nTitle\n# note\nname;size;kind;\n"a;""\r\nb";1.234,5;x;\nc;-2,5e3;y;\n;;;\n', ""),
    ("day\tshare\tprice\r2024-01-31\t5%\t$1,200\r2024-02-01 10:30\t7.5 %\t3\r", "target=share"),
    ("a,b,y\n03/04/05,1 200,a\n2 Jan 2020,(3),b\n2020-01-02T03:04Z,4,a\n", "dates=day_first"),
    ("1 2 3\n4  5 6\n7 ? 9\n2 2 2\n", "header=no, separator=space, missing=2, weight=1"),
    ("id|t|y\na|1|0\na|2|1\nb|3|0\nb|4|1\n", 'sequence=id, categorical="y", ignore=2'),
    ("t,y\n1,2\n2,3\n3,5\n4,7\n5,1\n6,0\n", "window=2, horizon=2, stride=1, decimal=point"),
    ("@problemName a\n@dimensions 2\n@classLabel true p q\n@data\n1,2:3,?:p\n4:5,6:q\n", ""),
    ("@problemName b\n@timeStamps false\n@targetLabel true\n@data\n1,2:0.5\n4,NaN:1\n", ""),
    ("To be, or not to be: that's the qu\u00e9stion.\n" * 3, "tokens=words, window=3"),
    ("abcabcabd\r\n" * 3, "tokens=characters, window=4"),
]


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def files(_scratch):
    for text, options in TABLES:
        for encoding in "utf-8", "utf-8-sig", "utf-16", "latin-1":
            yield text.encode(encoding), options or "purpose=train"
    yield (gzip.compress(TABLES[0][0].encode(), mtime=0),)
    for path in sorted(ROOT.glob("tests/io/files/*.np?")):
        yield (path.read_bytes(),)
    x, y = np.arange(12.0).reshape(3, 2, 2), np.array([0, 1, 1])
    for name, more in [("lengths", y + 1), ("x_mask", x[..., 0] > 2), ("sample_weight", y * 0.5)]:
        yield npy(x.astype(">f4")), "", "y.npy", npy(y), f"{name}.npy", npy(more)
    yield npy(x[0].T), "", "y.npy", npy(y[1:]), "x_starts.npy", npy(np.array([0, 1, 2]))
    yield npy(np.asfortranarray(x[:, 0], "f2")), "target=1"
    yield b"\0\0\x0b\x02" + struct.pack(">2i4h", 2, 2, 1, 2, 3, 4), "purpose=predict"
    yield (nd4j([1.0, 2.0, 3.0]),)
    yield (b"\3" + nd4j([1.0, 2.0]) + nd4j([0.0, 1.0]),)
    yield (b"MM\0*" + struct.pack(">IHHHIHH", 8, 1, 0x112, 3, 1, 6, 0),)
