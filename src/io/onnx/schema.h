// ONNX's messages, as protobuf-c makes them from onnx.proto, and the standard's numbering.
#ifndef FRL_IO_ONNX_SCHEMA_H
#define FRL_IO_ONNX_SCHEMA_H

#include <onnx.pb-c.h>

typedef FrlProto__Model proto_model;
typedef FrlProto__Opset proto_opset;
typedef FrlProto__Property proto_property;
typedef FrlProto__Graph proto_graph;
typedef FrlProto__Node proto_node;
typedef FrlProto__Attribute proto_attribute;
typedef FrlProto__Tensor proto_tensor;
typedef FrlProto__Port proto_port;
typedef FrlProto__Type proto_type;
typedef FrlProto__TensorType proto_tensor_type;
typedef FrlProto__Shape proto_shape;
typedef FrlProto__Dimension proto_dimension;

// The types of elements.
enum {
    ONNX_FLOAT = 1,
    ONNX_UINT8,
    ONNX_INT8,
    ONNX_UINT16,
    ONNX_INT16,
    ONNX_INT32,
    ONNX_INT64,
    ONNX_STRING,
    ONNX_BOOL,
    ONNX_FLOAT16,
    ONNX_DOUBLE,
    ONNX_UINT32,
    ONNX_UINT64,
    ONNX_BFLOAT16 = 16,
};

// The types of attributes.
enum {
    ONNX_A_REAL = 1,
    ONNX_AN_INTEGER,
    ONNX_A_TEXT,
    ONNX_A_TENSOR,
    ONNX_A_GRAPH,
    ONNX_REALS,
    ONNX_INTEGERS,
    ONNX_TEXTS,
};

#endif
