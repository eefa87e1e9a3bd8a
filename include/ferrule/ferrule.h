// Ferrule: train and run neural networks inside your own program. This header includes the rest.
//
// Rules that hold for the whole API:
//  - A function that can fail returns a ferrule_status; ferrule_last_error() then says why.
//  - Outputs come first, and a handle that could not be made is set to NULL.
//  - Every *_free function accepts NULL.
//  - A handle is for one thread at a time, unless its declaration says more.
//  - `options` is a list such as "units=%d, activation=relu", or NULL. The library formats the
//    arguments itself, in no locale: %g, %f and %e keep every digit, and a %s that follows `=` is
//    one value whatever it holds. If a name comes twice, the later value counts.
#ifndef FERRULE_FERRULE_H
#define FERRULE_FERRULE_H

#include <ferrule/core.h>
#include <ferrule/data.h>
#include <ferrule/io.h>
#include <ferrule/learn.h>
#include <ferrule/listener.h>
#include <ferrule/metrics.h>
#include <ferrule/model.h>
#include <ferrule/ops.h>
#include <ferrule/predict.h>
#include <ferrule/ranks.h>
#include <ferrule/record.h>
#include <ferrule/surgery.h>
#include <ferrule/tensor.h>
#include <ferrule/train.h>
#include <ferrule/weights.h>
#include <ferrule/workspace.h>

#endif
