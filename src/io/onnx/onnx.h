// ONNX in and out. Only format.c is built if that is configured out.
#ifndef FRL_IO_ONNX_ONNX_H
#define FRL_IO_ONNX_ONNX_H

#include "io/import.h"

ferrule_status frl_onnx_read(frl_import *import);
ferrule_status frl_onnx_write(const ferrule_model *model, const char *path);

#endif
