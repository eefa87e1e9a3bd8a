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
    probe->total = feed->rows.count;
    int64_t count = frl_max(LEAST_SAMPLE, trainer->progress.examples / SAMPLES_IN_EPOCH);
    status = frl_rows_deal(&probe->rows, NULL, model->context, &feed->rows, count,
                           frl_random_key(0, "sample"));
    if (status) return status;
    return frl_evaluator_init(
        &probe->evaluator, model, feed,
        frl_feed_batch_within_reason(feed, frl_clamp(trainer->batch, 64, 256)));
}

void frl_probe_free(frl_probe *probe, const ferrule_context *context) {
    frl_evaluator_free(&probe->evaluator);
    frl_feed_free(&probe->test_feed);
    frl_rows_free(&probe->rows, context);
}

ferrule_status frl_probe_run(ferrule_report **out, frl_probe *probe,
                             const ferrule_trainer *trainer) {
    *out = NULL;
    if (!probe->rows.count || trainer->progress.epoch <= trainer->pretraining_epochs)
        return FERRULE_OK;
    double loss = 0;
    ferrule_status status = frl_evaluator_run(
        &loss, &probe->evaluator, frl_trained_weights(trainer), &probe->rows, probe->rows.count);
    if (status == FERRULE_E_NUMERIC || status == FERRULE_E_DATA) return FERRULE_OK;
    return status ? status : frl_evaluator_report(out, &probe->evaluator);
}
