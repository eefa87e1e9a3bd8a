// What the Python package needs beside the public API, so that no inner loop passes through
// the interpreter. ferrule/_library.py declares the same.
#ifndef FERRULE_PYTHON_GLUE_H
#define FERRULE_PYTHON_GLUE_H

#include <ferrule/listener.h>

/// Makes the context's log a queue for each calling thread.
FERRULE_API void ferrule_python_queue_log(ferrule_context *context);

/// The oldest message in this thread's queue, or NULL. It lasts until the next call.
FERRULE_API const char *ferrule_python_take_message(ferrule_log_level *level);

/// Adds `count` rows to a table of `width` columns. `text` has their cells in order, each ended by
/// a NUL. `cells` is room for the addresses of one row's.
FERRULE_API ferrule_status ferrule_python_add_rows(ferrule_data *data, const char *text,
                                                   size_t count, const char **cells, size_t width);

#define FERRULE_PYTHON_MOST_EPOCHS 256

/// The figures of the epochs that one call of ferrule_python_advance has finished.
typedef struct {
    int64_t count;
    struct {
        double epoch, loss, validation_loss, learning_rate;
    } rows[FERRULE_PYTHON_MOST_EPOCHS];
} ferrule_python_epochs;

/// Has the trainer's epochs noted in `epochs`, which must outlive it.
FERRULE_API ferrule_status ferrule_python_note_epochs(ferrule_trainer *trainer,
                                                      ferrule_python_epochs *epochs);

/// Takes a step, and then more until the run is over, `seconds` have passed, or `epochs` has
/// `most_epochs`. A step of a small model is shorter than a call from Python.
FERRULE_API ferrule_status ferrule_python_advance(ferrule_trainer *trainer,
                                                  ferrule_python_epochs *epochs,
                                                  int64_t most_epochs, double seconds);

#endif
