// Prediction straight from a data set.
#include "model/predictor.h"

ferrule_status ferrule_predictor_set_data(ferrule_predictor *predictor, const ferrule_data *data) {
    if (!predictor) return frl_fail_null();
    frl_feed_free(&predictor->feed);
    if (!data) return FERRULE_OK;
    if (predictor->is_stateful)
        return frl_fail(FERRULE_E_USAGE,
                        "a data set's examples are whole; use a predictor that is not stateful");
    ferrule_status status = frl_predictor_begin(predictor);
    if (!status)
        status = frl_feed_init(&predictor->feed, data, &predictor->ports, FRL_FOR_PREDICTION);
    if (status) frl_feed_free(&predictor->feed);
    const frl_ports *ports = &predictor->ports;
    for (int64_t i = ports->input_count; i < ports->count && !predictor->trims; i++)
        if (frl_port_varies(&ports->items[i])) predictor->feed.trims = false;
    return status;
}

ferrule_status ferrule_predictor_run_examples(ferrule_predictor *predictor, int64_t first,
                                              int64_t count) {
    if (!predictor) return frl_fail_null();
    const frl_feed *feed = &predictor->feed;
    predictor->has_outputs = false;
    if (!feed->data)
        return frl_fail(FERRULE_E_USAGE, "there is no data set; call ferrule_predictor_set_data");
    if (first < 0 || count < 1 || count > feed->rows.count - first)
        return frl_fail(FERRULE_E_USAGE,
                        "there are no %lld examples from number %lld on: the data set has %lld",
                        (long long)count, (long long)first, (long long)feed->rows.count);
    const int64_t *rows = frl_feed_pick(feed, &feed->rows, first, count);
    return rows ? frl_predictor_run_rows(predictor, feed, rows, count) : FERRULE_E_MEMORY;
}
