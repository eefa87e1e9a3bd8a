// How Keras trained the model: its optimizer, its layers' limits, and the optimizer's state.
#include "io/keras/keras.h"

#include "io/translate/builder.h"
#include "io/translate/resumption.h"

#include <math.h>

typedef struct {
    const char *name; // Keras's; empty if the model was not compiled.
    json_t *config;
    bool is_legacy; // From before Keras 2.11 rewrote the optimizers.
} optimizer;

static optimizer find_optimizer(const frl_keras_source *source) {
    json_t *given = frl_member(source->training, "optimizer_config");
    if (!given) given = frl_member(source->training, "optimizer");
    json_t *inner = frl_member(frl_member(given, "config"), "inner_optimizer");
    if (inner) given = inner; // Loss scaling changes nothing in 32 bits.
    json_t *config = frl_member(given, "config");
    const char *name = frl_text_of(json_is_object(given) ? frl_member(given, "class_name") : given);
    return (optimizer){frl_short_class_name(name), config,
                       source->major == 2 && !frl_member(config, "ema_momentum")};
}

// These kept epsilon outside the root, or took Nadam's momentum slowly, as PyTorch does.
static bool is_as_pytorch(const optimizer *used) {
    return used->is_legacy && frl_is_among(used->name, "RMSprop Adagrad Nadam") &&
           frl_number_or(frl_member(used->config, "momentum"), 0) == 0;
}

static double number(json_t *config, const char *key) {
    return frl_number_or(frl_member(config, key), 0);
}

static void append_pieces(frl_text *out, json_t *config) {
    json_t *boundaries = frl_member(config, "boundaries"), *values = frl_member(config, "values");
    double first = frl_number_or(json_array_get(values, 0), 0);
    json_t *starts = json_array(), *factors = json_array();
    for (size_t i = 0; i < json_array_size(boundaries); i++) {
        frl_json_append(
            &starts, frl_json_number(floor(frl_number_or(json_array_get(boundaries, i), 0)) + 1));
        frl_json_append(&factors,
                        frl_json_number(frl_number_or(json_array_get(values, i + 1), 0) / first));
    }
    frl_append_options(out, "learning_rate=%g, schedule=piecewise[skip=0", first);
    frl_append_lists(out, starts, factors);
}

// Leaves the schedule's bracket open.
static bool append_schedule(frl_text *out, json_t *schedule) {
    const char *name = frl_text_of(frl_member(schedule, "class_name"));
    json_t *config = frl_member(schedule, "config");
    double rate = number(config, "initial_learning_rate"), steps = number(config, "decay_steps");
    bool has_stairs = json_is_true(frl_member(config, "staircase"));
    if (frl_is(name, "ExponentialDecay")) {
        frl_append_options(out, "learning_rate=%g, schedule=%s[factor=%g, every=%g", rate,
                           has_stairs ? "step" : "exponential", number(config, "decay_rate"),
                           steps);
    } else if (frl_is(name, "InverseTimeDecay") && !has_stairs) {
        frl_append_options(out, "learning_rate=%g, schedule=inverse[gamma=%g", rate,
                           number(config, "decay_rate") / steps);
    } else if (frl_is(name, "PolynomialDecay") && !json_is_true(frl_member(config, "cycle"))) {
        frl_append_options(
            out, "learning_rate=%g, schedule=polynomial[length=%g, power=%g, floor=%g", rate, steps,
            number(config, "power"), number(config, "end_learning_rate") / rate);
    } else if (frl_is(name, "CosineDecay") && !frl_member(config, "warmup_target")) {
        frl_append_options(out, "learning_rate=%g, schedule=cosine[length=%g, floor=%g", rate,
                           steps, number(config, "alpha"));
    } else if (frl_is(name, "PiecewiseConstantDecay")) {
        append_pieces(out, config);
    } else {
        return false;
    }
    return true;
}

static void give_rate(frl_translation *to, json_t *config, int64_t steps) {
    frl_text *out = &to->description.train;
    json_t *rate = frl_member(config, frl_member(config, "lr") ? "lr" : "learning_rate");
    bool has_schedule = false;
    if (json_is_number(rate)) {
        frl_append_options(out, "learning_rate=%g", json_number_value(rate));
        has_schedule = number(config, "decay") > 0;
        if (has_schedule)
            frl_append_options(out, "schedule=inverse[gamma=%g", number(config, "decay"));
    } else if (rate) {
        has_schedule = append_schedule(out, rate);
        if (!has_schedule)
            frl_lack_in_training(to, "the schedule %.60s, as it is set",
                                 frl_text_of(frl_member(rate, "class_name")));
    }
    if (has_schedule) frl_append_options(out, "skip=%lld]", (long long)steps);
}

static void give_optimizer(frl_keras *keras, const optimizer *used) {
    static const char *const names[][2] = {{"SGD sgd", "sgd"},
                                           {"Adam adam", "adam"},
                                           {"AdamW adamw", "adamw"},
                                           {"Nadam nadam", "nadam"},
                                           {"Adamax adamax", "adamax"},
                                           {"Adagrad adagrad", "adagrad"},
                                           {"RMSprop rmsprop", "rmsprop"},
                                           {"Adadelta adadelta", "adadelta"}};
    frl_translation *to = &keras->to;
    frl_text *out = &to->description.train;
    json_t *config = used->config;
    const char *ours = NULL;
    for (size_t i = 0; i < FRL_COUNT(names); i++)
        if (frl_is_among(used->name, names[i][0])) ours = names[i][1];
    if (!ours) {
        frl_lack_in_training(to, "the optimizer %.60s", used->name);
        return;
    }
    frl_append_options(out, "optimizer=%s",
                       json_is_true(frl_member(config, "amsgrad")) ? "amsgrad" : ours);
    if (is_as_pytorch(used)) frl_append_options(out, "convention=pytorch");
    if (number(config, "momentum") > 0 && json_is_true(frl_member(config, "nesterov")))
        frl_append_options(out, "nesterov=true");
    if (json_is_true(frl_member(config, "centered"))) frl_append_options(out, "centered=true");
    const char *pairs = "momentum=momentum, beta1=beta_1, beta2=beta_2, rho=rho, epsilon=epsilon, "
                        "initial_accumulator=initial_accumulator_value, weight_decay=weight_decay, "
                        "clip_value=clipvalue, clip_global_norm=global_clipnorm";
    for (frl_option option; !frl_option_next(&option, &pairs) && option.name[0];)
        if (json_is_number(frl_member(config, option.value)))
            frl_append_options(out, "%s=%g", option.name, number(config, option.value));
    if (frl_member(config, "clipnorm"))
        frl_append_options(out, "%s=%g",
                           keras->source.is_standalone ? "clip_global_norm" : "clip_norm",
                           number(config, "clipnorm"));
    if (json_is_true(frl_member(config, "use_ema")) ||
        frl_member(config, "gradient_accumulation_steps"))
        frl_lack_in_training(to,
                             "the optimizer's moving average, or its accumulation of gradients");
    if (frl_member(config, "schedule_decay") &&
        fabs(number(config, "schedule_decay") - 0.004) > 1e-9)
        frl_lack_in_training(to, "a 'schedule_decay' other than 0.004");
}

// The state is a count, perhaps other numbers, and then arrays; Nadam's ends in a number too.
typedef struct {
    frl_names paths;
    int64_t first, steps;
} stored_state;

static ferrule_status find_state(stored_state *state, const frl_keras_source *source) {
    bool is_by_name = source->storage == FRL_KERAS_BY_NAME;
    ferrule_status status =
        source->storage ? frl_keras_list_arrays(&state->paths, source,
                                                is_by_name ? "optimizer_weights" : "optimizer")
                        : FERRULE_OK;
    for (ferrule_shape shape = {0}; !status && state->first < state->paths.count; state->first++) {
        const char *path = frl_names_get(&state->paths, state->first);
        status = frl_hdf5_shape(&shape, &source->weights, path);
        if (status || shape.rank || state->first == (source->major > 2 ? 2 : 3)) break;
        double count = 0;
        if (state->first == 0)
            status = frl_hdf5_read(&(frl_tensor){FERRULE_FLOAT64, shape, &count}, &source->weights,
                                   path);
        if (count > 0 && count <= FRL_LARGEST_SIZE) state->steps = (int64_t)count;
    }
    return status;
}

static bool is_trained(const frl_keras *keras, const frl_keras_variable *variable) {
    return variable->tensor >= 0 && variable->is_trained &&
           !keras->layers[variable->layer].is_frozen;
}

// The newer optimizers keep a variable's first two vectors together, but for RMSprop.
static int64_t place_of(const optimizer *used, int vectors, int vector, int64_t count,
                        int64_t variable) {
    bool is_paired =
        !used->is_legacy && vectors > 1 && vector < 2 && !frl_is(used->name, "RMSprop");
    return is_paired ? 2 * variable + vector : vector * count + variable;
}

// The first time it only checks the shapes. `*fits` is false for a state that is not this model's.
static ferrule_status read_state(bool *fits, frl_keras *keras, const frl_resumption *resumption,
                                 const stored_state *state, bool reads) {
    optimizer used = find_optimizer(&keras->source);
    int vectors = frl_resumption_count(resumption);
    int64_t count = 0, number = 0;
    for (int64_t i = 0; i < keras->variable_count; i++)
        count += is_trained(keras, &keras->variables[i]);
    *fits = state->paths.count - state->first >= vectors * count;
    ferrule_status status = FERRULE_OK;
    for (const frl_keras_variable *variable = keras->variables;
         variable < keras->variables + keras->variable_count && *fits; variable++) {
        if (!is_trained(keras, variable)) continue;
        // A .keras file does not list a custom layer's arrays in the order of its state.
        *fits = !keras->layers[variable->layer].has_sublayers;
        for (int i = 0; i < vectors && *fits && !status; i++) {
            const char *path = frl_names_get(
                &state->paths, state->first + place_of(&used, vectors, i, count, number));
            status = reads ? frl_keras_read(frl_resumption_vector(resumption, variable->tensor, i),
                                            keras, variable, path)
                           : frl_keras_fits(fits, keras, variable, path);
        }
        number++;
    }
    return status;
}

static ferrule_status resume(frl_keras *keras, const stored_state *state) {
    frl_resumption resumption;
    ferrule_status status = frl_resumption_begin(&resumption, &keras->to);
    bool fits = false;
    if (!status && state->first < state->paths.count &&
        !strstr(frl_text_string(&keras->to.untrainable), "the optimizer")) {
        status = read_state(&fits, keras, &resumption, state, false);
        if (!status && !fits)
            frl_lack_in_training(&keras->to, "a match for the optimizer's stored state");
    }
    if (!status && fits) status = frl_resumption_allocate(&resumption);
    if (!status && fits) status = read_state(&fits, keras, &resumption, state, true);
    ferrule_status ending = frl_resumption_end(&resumption, state->steps);
    return status ? status : ending;
}

ferrule_status frl_keras_create(frl_keras *keras) {
    optimizer used = find_optimizer(&keras->source);
    stored_state state = {.paths.text.context = keras->to.import->context};
    ferrule_status status = *used.name ? find_state(&state, &keras->source) : FERRULE_OK;
    if (*used.name) give_optimizer(keras, &used);
    give_rate(&keras->to, used.config, state.steps);
    frl_keras_give_limits(keras, is_as_pytorch(&used) ? 2 : 1);
    if (!status) status = frl_translation_create(&keras->to);
    if (!status) status = frl_keras_bind_weights(keras);
    if (!status) status = resume(keras, &state);
    frl_names_free(&state.paths);
    return status;
}
