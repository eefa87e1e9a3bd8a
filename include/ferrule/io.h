// Data files and other frameworks' models in, and predictions out. These functions are in
// libferrule_io.
#ifndef FERRULE_IO_H
#define FERRULE_IO_H

#include <ferrule/model.h>

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Reads a delimited table, an .npy, .npz, ND4J or .ts file, a folder of IDX, .npy or .ts files,
/// PNG and JPEG images in class folders, or plain text. All but the last are told apart by content,
/// and any file but an image may be gzipped. The path "-" is standard input.
/// Takes the options of ferrule_data_new_table, and:
///   purpose    `train` (default), `test` or `predict`. For the last two, a path with a test set of
///              its own gives that, and `predict` needs no target.
///   labels     A file with the targets of an .npy or IDX file. Default: a matrix's last column.
///   separator  `auto` (default), `comma`, `semicolon`, `tab`, `bar` or `space`.
///   header     `auto` (default), `yes` or `no`: whether a table's first row names its columns.
///   decimal    `auto` (default), `point` or `comma`.
///   dates      `auto` (default), `day_first`, `month_first` or `year_first`: how to read 03/04/05,
///              where the other dates of its column do not tell.
///   sequence   A table's column that names the sequence of which each row is a step.
///   window     Makes an example of every so many rows of a table, to forecast the target in the
///              `horizon` rows after them, with `stride` rows between windows; both default to 1.
///              For text, the tokens in an example, by default 64.
///   tokens     `characters` or `words`: reads plain text, in which each token predicts the next.
///   height, width, channels  What images are converted to. Default: the model's input, or else
///              their usual size, with no side over 64. Channels are 1 for grey or 3 for colour.
///   unreadable `stop` (default) or `skip`. Either way, each such image is named in the log.
///   data_megabytes  A table, an array or a set of images that takes more is kept on disk: in its
///              own file, which must then not change, or in TMPDIR. Default 64. No result changes.
///   strict     An option that does not apply to the format is an error. If this is false, it is
///              passed over, unless it is `labels`.
FERRULE_API ferrule_status ferrule_data_open(ferrule_data **out, ferrule_context *context,
                                             const char *path, const char *options, ...)
    FERRULE_FORMAT(4);

/// The same in a model's context, with defaults from the "data" section of its description.
/// Training adds to that section the options that made its examples, so that later files are read
/// alike.
FERRULE_API ferrule_status ferrule_data_open_for(ferrule_data **out, const ferrule_model *model,
                                                 const char *path, const char *options, ...)
    FERRULE_FORMAT(4);

/// True if `path` holds a test set of its own: a `t10k` pair of IDX files, a _TEST.ts file,
/// x_test and y_test, or class folders in `train` and `test`.
FERRULE_API bool ferrule_data_has_test_set(const char *path);

/// Opens a model of any format, told apart by content. Another framework's gives the same numbers
/// as it did there, or is refused with a list of all that is not supported. Takes the options of
/// ferrule_model_load, and:
///   weights             A file with the weights, if `path` holds only the layers. A description
///                       takes them by name from any safetensors file.
///   weights_from        Whose names and layouts that has: `ferrule` or `pytorch`. Default `auto`.
///   partial_weights     Whether it may lack tensors, or have others. Default false.
///   input_mean, input_deviation  Lists with which an ONNX model first scales each input channel.
///   loss                The loss of each output of another framework's model.
///   inflated_megabytes  An archive or gzip that unpacks to more is refused. Default 4000.
///   input_shapes        Replaces the shape of one example in a Keras or DL4J file: [3, 32, 32], or
///                       a list with one for each input.
///   dl4j_release        `beta` or `milestone`, where 1.0.0-beta7 and later releases differ.
/// A layer type that the context has (see ops.h) builds any Keras or DL4J class of its name.
FERRULE_API ferrule_status ferrule_model_open(ferrule_model **out, ferrule_context *context,
                                              const char *path, const char *options, ...)
    FERRULE_FORMAT(4);

/// Compares a model's results with those recorded in its source framework. Beside the inputs,
/// `data` has arrays that are named after layers or outputs, or "y" for the only output. Options:
///   tolerance  The largest difference that agrees; each is divided by the recorded value, if that
///              is above 1. Default 1e-4, or 1e-2 for 16-bit weights.
/// Reports `differing`, a count; `first_differing`, a name or null; `max_difference`; `arrays`,
/// with the `name`, `agrees`, `max_difference`, `shape` and `recorded_shape` of each, in the order
/// of the layers; and the names that are `unused`. A difference is not an error.
FERRULE_API ferrule_status ferrule_model_verify(ferrule_report **out, const ferrule_model *model,
                                                const ferrule_data *data, const char *options, ...)
    FERRULE_FORMAT(4);

/// Writes an ONNX file that predicts as the model does, in float32, with its scaling of inputs and
/// outputs. A model with a layer that ONNX cannot express is refused, with a list of them all.
/// `path` holds its old contents or the whole new ones at every moment.
FERRULE_API ferrule_status ferrule_model_save_onnx(const ferrule_model *model, const char *path);

/// Writes a CSV row for each example: class names and probabilities, or values in the target's
/// unit. An output that is a sequence gets a row for each real step.
FERRULE_API ferrule_status ferrule_predictions_write(const ferrule_model *model,
                                                     const ferrule_data *data, FILE *stream);

/// The same for a file, which it opens as ferrule_data_open_for does. The rows of a table that
/// comes through a pipe are answered as they arrive. `examples`, unless NULL, gets how many were
/// written.
FERRULE_API ferrule_status ferrule_predictions_stream(int64_t *examples, const ferrule_model *model,
                                                      const char *path, FILE *stream,
                                                      const char *options, ...) FERRULE_FORMAT(5);

/// Saves the same CSV or, if `path` ends in .npz, an array for each output ("y" if there is one).
/// There, sequences are padded with zeros as the input was padded, or else packed, with their
/// starts. `path` holds its old contents or the whole new ones at every moment.
FERRULE_API ferrule_status ferrule_predictions_save(const ferrule_model *model,
                                                    const ferrule_data *data, const char *path);

#ifdef __cplusplus
}
#endif

#endif
