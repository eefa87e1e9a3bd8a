#include "io/report/probe.h"

#include "base/random.h"

// A forward pass over a fortieth of an epoch's examples adds about a hundredth to its time. Fewer
// than a thousand would make for noisy curves, and cost little in any case.
enum { LEAST_SAMPLE = 1000, SAMPLES_IN_EPOCH = 40 };

ferrule_status frl_probe_init(frl_probe *probe, const ferrule_trainer *trainer,
                              const ferrule_data *test) {
    const ferrule_model *model = trainer->model;
    if (test && !trainer->has_data)
        return frl_fail(FERRULE_E_USAGE, "a trainer without data has no epochs to test after; give "
                                         "NULL, and call ferrule_trainer_record_test");
    if (!trainer->has_data || !trainer->settings.epochs || (!test && trainer->validator.model))
        return FERRULE_OK;
    const frl_feed *feed = test ? &probe->test_feed : &trainer->feed;
    ferrule_status status =
        test ? frl_feed_init(&probe->test_feed, test, &model->ports, FRL_FOR_EVALUATION)
             : FERRULE_OK;
    if (status) return status;
    probe->total = feed->count;
    probe->rows = frl_allocate_raw(model->context, feed->count, sizeof *probe->rows);
    if (!probe->rows) return FERRULE_E_MEMORY;
    memcpy(probe->rows, feed->rows, (size_t)feed->count * sizeof *probe->rows);
    probe->count =
        frl_min(feed->count, frl_max(LEAST_SAMPLE, trainer->progress.examples / SAMPLES_IN_EPOCH));
    if (probe->count < feed->count)
        frl_shuffle(probe->rows, feed->count, frl_random_key(0, "sample"));
    return frl_evaluator_init(
        &probe->evaluator, model, feed,
        frl_feed_batch_within_reason(feed, frl_clamp(trainer->batch, 64, 256)));
}

void frl_probe_free(frl_probe *probe, const ferrule_context *context) {
    frl_evaluator_free(&probe->evaluator);
    frl_feed_free(&probe->test_feed);
    frl_release(context, probe->rows);
}

ferrule_status frl_probe_run(ferrule_report **out, frl_probe *probe,
                             const ferrule_trainer *trainer) {
    *out = NULL;
    if (!probe->count || trainer->progress.epoch <= trainer->pretraining_epochs) return FERRULE_OK;
    double loss = 0;
    ferrule_status status = frl_evaluator_run(
        &loss, &probe->evaluator, frl_trained_weights(trainer), probe->rows, probe->count);
    if (status == FERRULE_E_NUMERIC || status == FERRULE_E_DATA) return FERRULE_OK;
    return status ? status : frl_evaluator_report(out, &probe->evaluator);
}
