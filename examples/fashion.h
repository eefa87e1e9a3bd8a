// Some classes of Fashion-MNIST, for the examples that need only those.
#ifndef EXAMPLES_FASHION_H
#define EXAMPLES_FASHION_H

#include <ferrule/ferrule.h>

enum { SIDE = 28, MOST_IMAGES = 10000, LEFT_OUT = -1 };

typedef struct {
    uint8_t pixels[MOST_IMAGES][SIDE * SIDE];
    int32_t labels[MOST_IMAGES];
    ferrule_data *data;
} selection;

// Takes the first `most` images for a `purpose`, and gives those of class c the label labels[c].
static inline ferrule_status select_images(selection *out, const char *folder, const char *purpose,
                                           const int32_t labels[10], int64_t most) {
    ferrule_data *all = NULL;
    int64_t count = 0;
    ferrule_status error = ferrule_data_open(&all, NULL, folder, "purpose=%s", purpose);
    for (int64_t i = 0; !error && i < ferrule_data_count(all) && count < most; i++) {
        uint8_t kind = 0;
        error = ferrule_data_get_example(&kind, all, "y", i, sizeof kind);
        if (error || kind > 9 || labels[kind] == LEFT_OUT) continue;
        out->labels[count] = labels[kind];
        error = ferrule_data_get_example(out->pixels[count++], all, "x", i, sizeof out->pixels[0]);
    }
    ferrule_data_free(all);
    ferrule_shape shape = FERRULE_SHAPE(count, SIDE, SIDE, 1);
    if (!error) error = ferrule_data_new(&out->data, NULL);
    if (!error) error = ferrule_data_add_array(out->data, "x", FERRULE_UINT8, shape, out->pixels);
    shape.rank = 1;
    return error ? error
                 : ferrule_data_add_array(out->data, "y", FERRULE_INT32, shape, out->labels);
}

#endif
