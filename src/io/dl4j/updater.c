// DL4J's updaters as our optimizers, and their state.
#include "io/dl4j/call.h"

#include "base/number.h"
#include "io/translate/resumption.h"

#include <math.h>

// clang-format off
// The fields are each of our options, set to its names in the new form and in the old.
static const struct {
    const char *names, *ours, *fields;
    int vectors;
} updaters[] = {
    {"Sgd SGD", "sgd", "", 0},
    {"NoOp NONE", "no_op", "", 0},
    {"Nesterovs NESTEROVS", "sgd", "", 1},
    {"Adam ADAM", "adam",
     "beta1=beta1, beta1=adamMeanDecay, beta2=beta2, beta2=adamVarDecay, epsilon=epsilon", 2},
    {"AMSGrad", "amsgrad", "beta1=beta1, beta2=beta2, epsilon=epsilon", 3},
    {"AdaBelief", "adabelief", "beta1=beta1, beta2=beta2, epsilon=epsilon", 2},
    {"AdaMax", "adamax", "beta1=beta1, beta2=beta2", 2},
    {"Nadam", "nadam", "beta1=beta1, beta2=beta2, epsilon=epsilon", 2},
    {"RmsProp RMSPROP", "rmsprop", "rho=rmsDecay, epsilon=epsilon", 1},
    {"AdaGrad ADAGRAD", "adagrad", "epsilon=epsilon", 1},
    {"AdaDelta ADADELTA", "adadelta", "rho=rho, epsilon=epsilon", 2},
};
// clang-format on

// Up to 0.8.0 an updater is a name, and its fields are the layer's.
static frl_dl4j_object updater_of(json_t *layer, bool is_bias) {
    json_t *given = is_bias ? frl_dl4j_field(layer, "biasUpdater") : NULL;
    if (!given) given = frl_dl4j_field(layer, "iupdater");
    if (!given) given = frl_dl4j_field(layer, "updater");
    return json_is_string(given) ? (frl_dl4j_object){frl_text_of(given), layer}
                                 : frl_dl4j_object_of(given);
}

// Its place among `updaters`, or -1.
static int find_updater(frl_dl4j_object updater) {
    for (size_t i = 0; i < FRL_COUNT(updaters); i++)
        if (frl_dl4j_is(updater, updaters[i].names)) return (int)i;
    return -1;
}

static double number(json_t *fields, const char *name) {
    return frl_number_or(frl_dl4j_field(fields, name), 0);
}

// Gives the greatest value, of which the schedule's are shares.
static double append_map(frl_text *out, json_t *values) {
    const char *key = NULL;
    json_t *value = NULL, *starts = json_array(), *factors = json_array();
    double greatest = 1e-30;
    json_object_foreach(values, key, value) greatest = fmax(greatest, frl_number_or(value, 0));
    for (int64_t after = -1, next = 0; json_array_size(starts) < 1000; after = next) {
        json_t *chosen = NULL;
        json_object_foreach(values, key, value) {
            int64_t start = 0;
            if (!frl_parse_integer(&start, key) || start <= after || (chosen && start >= next))
                continue;
            next = start;
            chosen = value;
        }
        if (!chosen) break;
        frl_json_append(&starts, json_integer(next));
        frl_json_append(&factors, frl_json_number(frl_number_or(chosen, 0) / greatest));
    }
    frl_text_append(out, "piecewise[skip=0");
    frl_append_lists(out, starts, factors);
    return greatest;
}

// Appends one of our schedules with its bracket open, and gives the value that it multiplies.
static double append_shape(frl_text *out, frl_translation *to, frl_dl4j_object schedule) {
    json_t *fields = schedule.fields;
    if (frl_dl4j_is(schedule, "MapSchedule")) return append_map(out, frl_member(fields, "values"));
    if (frl_dl4j_is(schedule, "CycleSchedule")) {
        double peak = number(fields, "maxLearningRate");
        frl_append_options(out, "cycle[length=%g, start=%g, tail=%g, factor=%g",
                           number(fields, "cycleLength"),
                           number(fields, "initialLearningRate") / peak,
                           number(fields, "annealingLength"), number(fields, "annealingDecay"));
        return peak;
    }
    if (frl_dl4j_is(schedule, "ExponentialSchedule")) {
        frl_append_options(out, "exponential[factor=%g", number(fields, "gamma"));
    } else if (frl_dl4j_is(schedule, "StepSchedule")) {
        frl_append_options(out, "step[factor=%g, every=%g", number(fields, "decayRate"),
                           number(fields, "step"));
    } else if (frl_dl4j_is(schedule, "InverseSchedule")) {
        frl_append_options(out, "inverse[gamma=%g, power=%g", number(fields, "gamma"),
                           number(fields, "power"));
    } else if (frl_dl4j_is(schedule, "SigmoidSchedule")) {
        frl_append_options(out, "sigmoid[gamma=%g, middle=%g", number(fields, "gamma"),
                           number(fields, "stepSize"));
    } else {
        if (!frl_dl4j_is(schedule, "FixedSchedule"))
            frl_lack_in_training(to, "the schedule %.60s", schedule.name);
        frl_text_append(out, "constant[skip=0");
    }
    return frl_number_or(frl_dl4j_field(fields, "initialValue"), number(fields, "value"));
}

// A schedule takes the place of the number. It goes on from where the network has got to.
static void append_scheduled(frl_text *out, frl_dl4j *network, const char *prefix,
                             const char *const names[2], json_t *value, json_t *given) {
    frl_dl4j_object schedule = frl_dl4j_object_of(json_object_size(given) ? given : NULL);
    frl_text shape = {.context = out->context};
    double warmup = 0, base = frl_number_or(value, NAN);
    if (frl_dl4j_is(schedule, "RampSchedule")) {
        warmup = number(schedule.fields, "numIter");
        schedule = frl_dl4j_object_of(frl_dl4j_field(schedule.fields, "baseSchedule"));
    }
    if (json_object_size(given)) {
        bool by_epoch =
            frl_is(frl_text_of(frl_dl4j_field(schedule.fields, "scheduleType")), "EPOCH");
        base = append_shape(&shape, &network->to, schedule);
        if (by_epoch && warmup > 0)
            frl_lack_in_training(&network->to, "a RampSchedule of one by epochs");
        if (by_epoch) frl_append_options(&shape, "per=epoch");
        frl_append_options(&shape, "warmup=%g, skip=%g]", warmup,
                           number(network->config, by_epoch ? "epochCount" : "iterationCount"));
    }
    if (!isnan(base)) frl_append_options(out, "%s%s=%g", prefix, names[0], base);
    frl_append_options(out, "%s%s=%s", prefix, names[1], shape.length ? shape.chars : "constant");
    if (!out->status) out->status = shape.status;
    frl_text_free(&shape);
}

void frl_dl4j_append_updater(frl_text *out, frl_dl4j *network, json_t *layer, bool is_bias) {
    frl_dl4j_object updater = updater_of(layer, is_bias);
    const char *prefix = is_bias ? "bias." : "";
    int kind = find_updater(updater);
    if (kind < 0) {
        frl_lack_in_training(&network->to, "the updater '%.60s'", updater.name);
        return;
    }
    json_t *fields = updater.fields,
           *rate = is_bias ? frl_dl4j_field(fields, "biasLearningRate") : NULL;
    bool has_momentum = frl_dl4j_is(updater, "Nesterovs NESTEROVS");
    frl_append_options(out, "%soptimizer=%s, %snesterov=%s, %slearning_rate=auto", prefix,
                       updaters[kind].ours, prefix,
                       has_momentum &&
                               (number(fields, "momentum") > 0 ||
                                json_object_size(frl_dl4j_field(fields, "momentumSchedule")))
                           ? "true"
                           : "false",
                       prefix);
    if (!rate) rate = frl_dl4j_field(fields, "learningRate");
    append_scheduled(out, network, prefix, (const char *const[]){"learning_rate", "schedule"},
                     frl_is(updaters[kind].ours, "adadelta") ? NULL : rate,
                     frl_dl4j_field(fields, "learningRateSchedule"));
    frl_append_options(out, "%smomentum=0", prefix);
    if (has_momentum)
        append_scheduled(
            out, network, prefix, (const char *const[]){"momentum", "momentum_schedule"},
            frl_dl4j_field(fields, "momentum"), frl_dl4j_field(fields, "momentumSchedule"));
    const char *pairs = updaters[kind].fields;
    for (frl_option option; !frl_option_next(&option, &pairs) && option.name[0];)
        if (json_is_number(frl_dl4j_field(fields, option.value)))
            frl_append_options(out, "%s%s=%g", prefix, option.name, number(fields, option.value));
}

// Neighbours whose updaters are equal are one block, which holds all of its first vector, then all
// of its second. Up to 0.8.0 each parameter is a block.
static bool continues_block(const frl_dl4j_piece *piece) {
    const frl_dl4j_piece *before = piece - 1;
    if (piece->joins_previous) return true;
    if (!piece->layer || !before->layer ||
        piece->is_for_pretraining != before->is_for_pretraining ||
        (piece->is_for_pretraining && piece->layer != before->layer))
        return false;
    json_t *own = updater_of(piece->layer, piece->is_bias).fields;
    return own != piece->layer &&
           json_equal(own, updater_of(before->layer, before->is_bias).fields);
}

// Gives the length of the state, or -1 if an updater is not known. It reads that if it `has_room`.
static int64_t walk_state(const frl_dl4j *network, const frl_resumption *resumption,
                          bool has_room) {
    const frl_dl4j_piece *first = network->pieces, *last = first + network->piece_count;
    int64_t start = 0;
    for (const frl_dl4j_piece *end = first; first < last; first = end) {
        int64_t length = 0;
        for (; end < last && (end == first || continues_block(end)); end++) length += end->count;
        int kind = first->layer ? find_updater(updater_of(first->layer, first->is_bias)) : 0;
        if (kind < 0) return -1;
        for (int vector = 0; vector < updaters[kind].vectors; vector++, start += length) {
            for (const frl_dl4j_piece *piece = first; piece < end && has_room; piece++) {
                frl_tensor to = frl_resumption_vector(resumption, piece->tensor, vector);
                if (to.data)
                    frl_dl4j_gather(&to, piece, &network->state,
                                    start + piece->start - first->start);
            }
        }
    }
    return start;
}

ferrule_status frl_dl4j_resume(frl_dl4j *network) {
    frl_resumption resumption;
    ferrule_status status = frl_resumption_begin(&resumption, &network->to);
    int64_t length = network->state.data ? walk_state(network, &resumption, false) : -1;
    if (!status && length >= 0 && length != frl_tensor_count(&network->state))
        status =
            frl_fail(FERRULE_E_FORMAT,
                     "its updaters keep %lld numbers, but updaterState.bin holds %lld; save the "
                     "model again, with or without its updater",
                     (long long)length, (long long)frl_tensor_count(&network->state));
    if (!status && length > 0) status = frl_resumption_allocate(&resumption);
    if (!status && length > 0) walk_state(network, &resumption, true);
    ferrule_status ending = frl_resumption_end(
        &resumption, frl_integer_or(frl_member(network->config, "iterationCount"), 0));
    return status ? status : ending;
}
