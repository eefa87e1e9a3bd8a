#include "data/identifiers.h"

#include "base/random.h"

// Below 0 if the next identifier of a merger is that of `a`, and above 0 if it is that of `b`.
static int compare_next(const frl_column *a, int64_t i, const frl_column *b, int64_t j) {
    if (i == a->category_count || j == b->category_count) return i == a->category_count ? 1 : -1;
    return frl_cell_compare(&a->categories[i], &b->categories[j]);
}

ferrule_status frl_identifiers_join(frl_column *to, const ferrule_context *context,
                                    const frl_column *from) {
    int64_t room = to->category_count + from->category_count;
    frl_column both = {.categories = frl_allocate(context, room, sizeof(frl_cell)),
                       .rows = frl_allocate(context, room, sizeof(int64_t))};
    ferrule_status status = both.categories && both.rows ? FERRULE_OK : FERRULE_E_MEMORY;
    for (int64_t i = 0, j = 0; i + j < room && !status;) {
        int order = compare_next(to, i, from, j);
        both.rows[both.category_count] =
            frl_max(order <= 0 ? to->rows[i] : 0, order >= 0 ? from->rows[j] : 0);
        status = frl_column_add_category(&both, context,
                                         order <= 0 ? &to->categories[i] : &from->categories[j]);
        i += order <= 0;
        j += order >= 0;
    }
    frl_column_free_categories(status ? &both : to, context);
    if (status) return status;
    to->categories = both.categories;
    to->category_count = both.category_count;
    to->rows = both.rows;
    return FERRULE_OK;
}

// The draw depends on the table's column and row, so every input that reads a cell hides it alike.
void frl_identifiers_hide(const frl_feed *feed, int64_t port, const frl_tensor *indices,
                          const int64_t *rows, int64_t count) {
    const frl_encoder *encoder = &feed->ports->items[port].encoder;
    for (int64_t field = 0; field < encoder->count && encoder->hiding > 0; field++) {
        const frl_column *column = &encoder->columns[field];
        uint64_t key = frl_random_bits(feed->hiding_key, (uint64_t)column->position);
        int32_t *index = (int32_t *)indices->data + field;
        for (int64_t i = 0; i < count; i++, index += encoder->count) {
            if (*index == 0) continue;
            double chance = encoder->hiding / (encoder->hiding + (double)column->rows[*index - 1]);
            if (frl_random_uniform(key, (uint64_t)rows[i]) < chance) *index = 0;
        }
    }
}
