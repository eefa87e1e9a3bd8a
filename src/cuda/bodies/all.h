// Every body that FRL_BODIES lists.
#ifndef FRL_CUDA_BODIES_ALL_H
#define FRL_CUDA_BODIES_ALL_H

#include "cuda/bodies/arrange.h"
#include "cuda/bodies/cells.h"
#include "cuda/bodies/elementwise.h"
#include "cuda/bodies/reduce.h"
#include "cuda/bodies/rows.h"
#include "cuda/bodies/update.h"
#include "cuda/bodies/windows.h"

#endif
