#include "flags.h"

const flag common_flags[] = {
    {"threads", "N", WHOLE, FOR_CONTEXT,
     "Threads that compute. Default: one for each core that the process may use."},
    {"seed", "N", WHOLE, FOR_MODEL, "Seeds all that is random. Default: the model's, or 0."},
    {"json", NULL, SWITCH, FOR_TOOL, "Print the results as one line of JSON."},
    {"help", NULL, SWITCH, FOR_TOOL, "Print this help."},
    {0},
};

const flag compute_flags[] = {
    {"dtype", "float32|float64|float16|bfloat16", CHOICE, FOR_MODEL,
     "The type of the weights. The 16-bit types compute in float32. Default: the model's."},
    {"layout", "channels_last|channels_first", CHOICE, FOR_MODEL,
     "Where the channels are in arrays, predictions and a description's inputs. Default: the "
     "model's."},
    {"weights", "FILE", TEXT, FOR_IMPORT, "The weights, if MODEL holds only the layers."},
    {"weights-from", "auto|ferrule|pytorch", CHOICE, FOR_IMPORT,
     "Whose names and layouts those have, in a safetensors file. Default: those that fit."},
    {"partial-weights", NULL, SWITCH, FOR_IMPORT,
     "Load the tensors of --weights that fit, and leave the others."},
    {"inflated-megabytes", "N", POSITIVE, FOR_IMPORT,
     "The most that MODEL may unpack to, if it is an archive or gzipped. Default: 4000."},
    {"input-shapes", "SHAPES", TEXT, FOR_IMPORT,
     "One example of each input, such as [3,224,224], where a DL4J model does not tell."},
    {"dl4j-release", "beta|milestone", CHOICE, FOR_IMPORT,
     "Whether DL4J 1.0.0-beta7 or a later release saved MODEL, where they differ."},
    {"input-mean", "NUMBERS", NUMBERS, FOR_IMPORT,
     "Makes an ONNX model first subtract these from the channels of its input."},
    {"input-deviation", "NUMBERS", NUMBERS, FOR_IMPORT, "And then divide by these."},
    {"backend", "cpu|reference", CHOICE, FOR_CONTEXT,
     "The tuned kernels (default), or the plain loops that define each op."},
    {"isa", "NAME", TEXT, FOR_CONTEXT,
     "The kernels' instruction set, such as baseline or avx2. Default: that of FERRULE_ISA, "
     "or else the best that runs here."},
    {0},
};

const flag data_flags[] = {
    {"target", "COLUMN", TEXT, FOR_DATA,
     "The column to predict: a name, or a number from 1. Default: a trained model's own, or the "
     "last."},
    {"ignore", "COLUMNS", LIST, FOR_DATA, "Columns to leave out, with commas between them."},
    {"categorical", "COLUMNS", LIST, FOR_DATA,
     "Columns that hold categories, though they look like numbers."},
    {"missing", "VALUES", LIST, FOR_DATA, "Values that stand for a missing one, such as -200."},
    {"weight", "COLUMN", TEXT, FOR_DATA, "The column that multiplies the loss of each row."},
    {"route", "INPUT=COLUMNS", LIST, FOR_DATA,
     "The columns that one of the model's inputs takes. May be repeated. Default: that of its "
     "name, or else all the rest."},
    {"hiding", "N", REAL, FOR_DATA,
     "In about how many of its rows each identifier is hidden in an epoch, to train the fallback "
     "for unseen ones. Default: 0.5."},
    {"sequence", "COLUMN", TEXT, FOR_DATA, "The column that names the sequence of each row."},
    {"window", "N", POSITIVE, FOR_DATA,
     "The rows of a table that a forecast is made from, or the tokens in an example of text."},
    {"horizon", "N", POSITIVE, FOR_DATA, "The rows to forecast after each window. Default: 1."},
    {"stride", "N", POSITIVE, FOR_DATA, "The rows from one window to the next. Default: 1."},
    {"tokens", "characters|words", CHOICE, FOR_DATA,
     "Read plain text, in which each token predicts the next."},
    {"labels", "FILE", TEXT, FOR_DATA, "The targets of an .npy or IDX file."},
    {"separator", "NAME", TEXT, FOR_DATA,
     "A table's separator: comma, semicolon, tab, bar or space. Default: detected."},
    {"header", "auto|yes|no", CHOICE, FOR_DATA, "Whether a table's first row names its columns."},
    {"decimal", "auto|point|comma", CHOICE, FOR_DATA, "A table's decimal mark."},
    {"dates", "auto|day_first|month_first|year_first", CHOICE, FOR_DATA,
     "How to read a date such as 03/04/05, where the others do not tell."},
    {"height", "N", POSITIVE, FOR_DATA,
     "The height to resize images to. Default: the model's, or up to 64."},
    {"width", "N", POSITIVE, FOR_DATA, "Their width, likewise."},
    {"channels", "1|3", CHOICE, FOR_DATA,
     "Read images in grey or in colour. Default: as the model takes them, or as they are."},
    {"unreadable", "stop|skip", CHOICE, FOR_DATA,
     "What to do after naming the images that cannot be read. Default: stop."},
    {"data-megabytes", "N", WHOLE, FOR_DATA,
     "Data that takes more memory than this is kept on disk. Default: 64."},
    {0},
};
