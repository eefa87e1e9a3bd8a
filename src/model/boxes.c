// From a yolo2_output's prediction to a list of objects.
#include "base/fields.h"
#include "tensor/shape.h"

#include <ferrule/predict.h>

#include <math.h>

typedef struct {
    int64_t boxes;
    double threshold, overlap;
    bool channels_first;
} box_options;

static const frl_field fields[] = {
    {FRL_FIELD(box_options, boxes), FRL_POSITIVE, NULL, "The number of the layer's priors."},
    {FRL_FIELD(box_options, threshold), FRL_REAL(0, 1), "0.5", "The least confidence."},
    {FRL_FIELD(box_options, overlap), FRL_REAL(0, 1), "0.4",
     "The most intersection over union with a more confident box of the same class."},
    {FRL_FIELD(box_options, channels_first), FRL_BOOLEAN, "false", "The model's layout."},
    {0},
};

enum { X, Y, WIDTH, HEIGHT, CONFIDENCE, CLASSES };

typedef struct {
    const float *values;
    box_options options;
    int64_t columns, cells, numbers;
} grid;

// Boxes are counted through each cell in turn.
static float number(const grid *from, int64_t box, int64_t which) {
    if (!from->options.channels_first) return from->values[box * from->numbers + which];
    int64_t channel = box % from->options.boxes * from->numbers + which;
    return from->values[channel * from->cells + box / from->options.boxes];
}

static ferrule_box box_at(const grid *from, int64_t box) {
    int64_t cell = box / from->options.boxes, best = CLASSES;
    int64_t row = cell / from->columns, column = cell % from->columns;
    for (int64_t i = CLASSES; i < from->numbers; i++)
        if (number(from, box, i) > number(from, box, best)) best = i;
    double x = (double)column + number(from, box, X), y = (double)row + number(from, box, Y);
    double width = number(from, box, WIDTH), height = number(from, box, HEIGHT);
    return (ferrule_box){x - width / 2,
                         y - height / 2,
                         x + width / 2,
                         y + height / 2,
                         number(from, box, CONFIDENCE),
                         number(from, box, best),
                         best - CLASSES};
}

// The box that follows `last`, by falling confidence and then by index; or -1. It starts from -1.
static int64_t next_box(const grid *from, int64_t last) {
    float limit = last < 0 ? INFINITY : number(from, last, CONFIDENCE);
    int64_t next = -1;
    for (int64_t box = 0; box < from->cells * from->options.boxes; box++) {
        float confidence = number(from, box, CONFIDENCE);
        bool is_left = confidence < limit || (confidence == limit && box > last);
        if (is_left && confidence >= from->options.threshold &&
            (next < 0 || confidence > number(from, next, CONFIDENCE)))
            next = box;
    }
    return next;
}

static double area(const ferrule_box *box) {
    return fmax(box->right - box->left, 0) * fmax(box->bottom - box->top, 0);
}

static bool suppresses(const ferrule_box *a, const ferrule_box *b, double overlap) {
    double shared = area(&(ferrule_box){fmax(a->left, b->left), fmax(a->top, b->top),
                                        fmin(a->right, b->right), fmin(a->bottom, b->bottom)});
    return a->label == b->label && shared > overlap * (area(a) + area(b) - shared);
}

static ferrule_status measure(grid *out, const ferrule_shape *shape) {
    ferrule_status status = frl_shape_check(shape, false);
    if (status) return status;
    bool first = out->options.channels_first;
    int64_t channels = shape->rank == 3 ? shape->sizes[first ? 0 : 2] : 0;
    out->numbers = channels / out->options.boxes;
    if (channels % out->options.boxes || out->numbers <= CLASSES)
        return frl_fail(FERRULE_E_SHAPE,
                        "the prediction for one image has rows, columns and %lld * (5 + classes) "
                        "channels, not shape %s",
                        (long long)out->options.boxes, frl_shape_text(shape).chars);
    out->columns = shape->sizes[1 + first];
    out->cells = shape->sizes[first] * out->columns;
    return FERRULE_OK;
}

ferrule_status ferrule_find_boxes(ferrule_box *boxes, size_t *count, size_t capacity,
                                  ferrule_shape shape, const float *prediction, const char *options,
                                  ...) {
    if (count) *count = 0;
    if (!boxes || !count || !prediction) return frl_fail_null();
    grid from = {prediction};
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status =
        frl_settings_vread(frl_context_or_default(NULL), &(frl_settings){fields, &from.options}, 1,
                           options, arguments);
    va_end(arguments);
    if (!status) status = measure(&from, &shape);
    if (status) return status;
    for (int64_t next = -1; *count < capacity && (next = next_box(&from, next)) >= 0;) {
        ferrule_box box = box_at(&from, next);
        bool kept = true;
        for (size_t i = 0; i < *count; i++)
            kept &= !suppresses(&boxes[i], &box, from.options.overlap);
        if (kept) boxes[(*count)++] = box;
    }
    return FERRULE_OK;
}
