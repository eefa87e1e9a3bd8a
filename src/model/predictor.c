#include "model/predictor.h"

#include "model/profile.h"

typedef struct {
    int64_t batch, length;
    bool stateful, live, pack, trim, profile;
} predictor_options;

static const frl_field fields[] = {
    {FRL_FIELD(predictor_options, batch), FRL_POSITIVE, "1",
     "The number of examples to prepare for."},
    {FRL_FIELD(predictor_options, length), FRL_POSITIVE, FRL_AUTO,
     "The number of steps to prepare for."},
    {FRL_FIELD(predictor_options, stateful), FRL_BOOLEAN, "false",
     "Whether each run goes on from the last."},
    {FRL_FIELD(predictor_options, live), FRL_BOOLEAN, "false",
     "Whether each run has the weights that were last published."},
    {FRL_FIELD(predictor_options, pack), FRL_BOOLEAN, "true",
     "Whether to keep a copy of the weights in the form that is fastest."},
    {FRL_FIELD(predictor_options, trim), FRL_BOOLEAN, "true",
     "Whether a data set's outputs leave off the padding that a batch ends in."},
    {FRL_FIELD(predictor_options, profile), FRL_BOOLEAN, "false", "Whether to time each op."},
    {0},
};

static ferrule_status build(frl_network *network, ferrule_predictor *predictor) {
    const ferrule_model *model = predictor->model;
    frl_build_options options = {.pieces = predictor->is_stateful ? FRL_STEPPED : FRL_KEPT,
                                 .mask_ranks = predictor->mask_ranks};
    ferrule_status status =
        frl_network_build(network, &model->description, &model->parameters, &options);
    if (!status) status = frl_network_plan_outputs(network);
    network->plan.packs = predictor->packs;
    network->plan.mirrors =
        predictor->weights ? &predictor->weights->mirrors : &predictor->edition_mirrors;
    network->plan.is_timed = predictor->is_timed;
    if (status) frl_network_free(network);
    return status;
}

// Turns to the network that takes masks of `mask_ranks`.
static ferrule_status choose_network(ferrule_predictor *predictor) {
    const frl_network *masked = &predictor->masked;
    bool has_masks = false, suits = masked->description;
    for (int64_t i = 0; i < predictor->ports.input_count; i++) {
        has_masks |= predictor->mask_ranks[i] > 0;
        suits = suits && predictor->mask_ranks[i] ==
                             frl_shape_of(&masked->graph, masked->terminals[i].mask).rank;
    }
    frl_network *wanted = has_masks ? &predictor->masked : &predictor->plain;
    ferrule_status status = FERRULE_OK;
    if (has_masks && !suits) {
        frl_network_free(wanted);
        status = build(wanted, predictor);
    }
    predictor->network = status ? &predictor->plain : wanted;
    return status;
}

// Sizes the network for the pending inputs. Once one sequence has a mask all do, so that a change
// in which of them have one needs no new network.
static ferrule_status bind(ferrule_predictor *predictor) {
    const frl_given *pending = predictor->pending;
    int64_t count = predictor->ports.input_count;
    bool masks_all = predictor->always_masks;
    for (int64_t i = 0; i < count; i++) masks_all |= frl_example_mask_rank(&pending[i].example) > 0;
    for (int64_t i = 0; i < count; i++) {
        int rank = frl_example_mask_rank(&pending[i].example);
        bool widens = masks_all && rank < 2 && predictor->plain.terminals[i].is_sequence;
        predictor->mask_ranks[i] = widens ? 2 : rank;
    }
    ferrule_status status = choose_network(predictor);
    if (status) return status;
    frl_network *network = predictor->network;
    for (int64_t i = 0; i < count; i++)
        frl_network_set_shape(network, i,
                              frl_shape_batched(pending[i].count, &pending[i].example.shape));
    frl_network_resize_states(network, pending[0].count);
    return frl_network_bind(network, predictor->regions);
}

static void forget_pending(ferrule_predictor *predictor) {
    for (int64_t i = 0; i < predictor->ports.input_count; i++)
        predictor->pending[i] = (frl_given){0};
}

// Takes the memory for a batch, unless the size of an input is not known yet.
static ferrule_status reserve(ferrule_predictor *predictor, int64_t batch, int64_t length) {
    const frl_ports *ports = &predictor->ports;
    bool is_known = true, has_sequence = false;
    for (int64_t i = 0; i < ports->input_count; i++) {
        ferrule_shape *shape = &predictor->pending[i].example.shape;
        bool is_sequence = predictor->plain.terminals[i].is_sequence;
        predictor->pending[i].count = batch;
        *shape = ports->items[i].shape;
        if (is_sequence && length) shape->sizes[0] = length;
        is_known &= frl_shape_count(shape) != FERRULE_FREE;
        has_sequence |= is_sequence;
    }
    if (predictor->is_stateful && !has_sequence && !predictor->plain.carries.rows)
        return frl_fail(FERRULE_E_USAGE,
                        "the model cannot step, because no input is a sequence; leave out "
                        "'stateful', or give an input the shape [null, channels]");
    predictor->always_masks = length > 0 && !predictor->plain.refuses_padding;
    ferrule_status status = is_known ? bind(predictor) : FERRULE_OK;
    forget_pending(predictor);
    return status;
}

static ferrule_status take_weights(ferrule_predictor *predictor, bool is_live) {
    const ferrule_model *model = predictor->model;
    if (is_live) predictor->edition = frl_edition_take(model, NULL);
    if (is_live && !predictor->edition)
        return frl_fail(FERRULE_E_USAGE, "a live predictor needs weights to start with; call "
                                         "ferrule_model_publish first");
    ferrule_status status =
        is_live ? FERRULE_OK : frl_model_served_weights(&predictor->weights, model);
    if (status) return status;
    frl_model_regions(predictor->regions, model,
                      is_live ? predictor->edition->values : predictor->weights->values);
    return frl_ports_mirror(&predictor->ports, model->context,
                            is_live ? &predictor->edition->ports : &model->ports);
}

static void take_latest_edition(ferrule_predictor *predictor) {
    frl_edition *latest = frl_edition_take(predictor->model, predictor->edition);
    if (latest == predictor->edition) return;
    predictor->edition = latest;
    // A failure of the device shows again in the run.
    (void)frl_mirrors_reclaim(&predictor->edition_mirrors, predictor->model->context);
    frl_model_regions(predictor->regions, predictor->model, latest->values);
    frl_scaling_blend(&predictor->ports, &latest->ports, 1);
}

static ferrule_status prepare(ferrule_predictor *predictor, const predictor_options *options) {
    const ferrule_model *model = predictor->model;
    const ferrule_context *context = model->context;
    predictor->ports_refitted = model->ports_refitted;
    predictor->is_stateful = options->stateful;
    predictor->network = &predictor->plain;
    ferrule_status status = take_weights(predictor, options->live);
    if (status) return status;
    predictor->packs = options->pack && !options->live ? &predictor->weights->packs : NULL;
    predictor->is_timed = options->profile;
    predictor->trims = options->trim;
    predictor->pending = frl_allocate(context, model->ports.input_count, sizeof(frl_given));
    predictor->copies = frl_allocate(context, model->ports.input_count, sizeof(frl_input_copy));
    predictor->mask_ranks = frl_allocate(context, model->ports.count, sizeof(int));
    int64_t columns = 0;
    for (int64_t i = 0; i < model->ports.input_count; i++)
        columns = frl_max(columns, model->ports.items[i].encoder.count);
    predictor->positions = frl_allocate(context, columns, sizeof(int64_t));
    if (!predictor->pending || !predictor->copies || !predictor->mask_ranks ||
        !predictor->positions)
        return FERRULE_E_MEMORY;
    status = build(&predictor->plain, predictor);
    if (!status && frl_predictor_keeps_state(predictor))
        status = frl_states_init(&predictor->states, &predictor->plain, options->batch);
    return status ? status
                  : reserve(predictor, options->batch, frl_max(options->length, options->stateful));
}

ferrule_status ferrule_predictor_new(ferrule_predictor **out, const ferrule_model *model,
                                     const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !model) return frl_fail_null();
    predictor_options chosen;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status =
        frl_settings_vread(model->context, &(frl_settings){fields, &chosen}, 1, options, arguments);
    va_end(arguments);
    if (!status) status = frl_model_check_complete(model);
    if (status) return status;
    ferrule_predictor *predictor = frl_allocate(model->context, 1, sizeof *predictor);
    if (!predictor) return FERRULE_E_MEMORY;
    predictor->model = model;
    status = prepare(predictor, &chosen);
    if (status) {
        ferrule_predictor_free(predictor);
        return status;
    }
    *out = predictor;
    return FERRULE_OK;
}

void ferrule_predictor_free(ferrule_predictor *predictor) {
    if (!predictor) return;
    const ferrule_context *context = predictor->model->context;
    frl_network_free(&predictor->plain);
    frl_network_free(&predictor->masked);
    frl_mirrors_clear(&predictor->edition_mirrors, context);
    frl_states_free(&predictor->states);
    frl_feed_free(&predictor->feed);
    frl_weights_release(predictor->weights, context);
    for (int64_t i = 0; predictor->copies && i < predictor->ports.input_count; i++)
        frl_release(context, predictor->copies[i].values);
    frl_release(context, predictor->copies);
    frl_ports_mirror_free(&predictor->ports, context);
    frl_edition_leave(predictor->edition);
    frl_release(context, predictor->pending);
    frl_release(context, predictor->mask_ranks);
    frl_release(context, predictor->positions);
    frl_release(context, predictor);
}

ferrule_status ferrule_predictor_profile(ferrule_report **out, const ferrule_predictor *predictor) {
    if (out) *out = NULL;
    if (!out || !predictor) return frl_fail_null();
    if (!predictor->is_timed)
        return frl_fail(FERRULE_E_USAGE, "nothing was timed; give the predictor profile=true");
    const frl_plan *plans[] = {&predictor->plain.plan, &predictor->masked.plan};
    return frl_profile_report(out, json_object(), &predictor->model->description, plans, 2);
}

ferrule_status frl_predictor_begin(ferrule_predictor *predictor) {
    predictor->has_outputs = predictor->is_one_step = predictor->is_packed = false;
    if (predictor->edition) take_latest_edition(predictor);
    if (predictor->ports_refitted == predictor->model->ports_refitted) return FERRULE_OK;
    return frl_fail(
        FERRULE_E_USAGE,
        "the predictor was made before the model's preprocessing was fitted; make a new one");
}

// One bad value would otherwise spoil every later step of its row.
static ferrule_status check_next_states(const frl_network *network) {
    for (int64_t i = 0; i < network->carries.count; i++) {
        const frl_carried *carried = &network->carries.items[i];
        const frl_tensor *next = frl_plan_tensor(&network->plan, carried->next);
        int64_t count = frl_tensor_count(next);
        int64_t index = frl_find_non_finite(next->dtype, next->data, count);
        if (index >= 0)
            return frl_fail(FERRULE_E_NUMERIC,
                            "row %lld of state '%s' would become NaN or infinite, so no step was "
                            "taken; mask or replace that row's input, or reset the row",
                            (long long)(index / (count / next->shape.sizes[0])), carried->name);
    }
    return FERRULE_OK;
}

static ferrule_status step(ferrule_predictor *predictor) {
    frl_network *network = predictor->network;
    frl_states *states = &predictor->states;
    int64_t rows = frl_shape_of(&network->graph, network->terminals[0].value).sizes[0];
    int64_t before = frl_states_rows(states);
    if (predictor->has_begun && rows != before)
        return frl_fail(FERRULE_E_SHAPE,
                        "the batch has %lld examples, but the state has %lld rows; mask those that "
                        "wait, or reset all the state first",
                        (long long)rows, (long long)before);
    ferrule_status status = rows == before ? FERRULE_OK : frl_states_restart(states, rows);
    if (status) return status;
    frl_states_feed(states, network);
    status = frl_plan_run(&network->plan, 0, network->plan.step_count);
    if (!status) status = check_next_states(network);
    if (status) {
        if (rows != before) (void)frl_states_restart(states, before); // There is room.
        return status;
    }
    frl_states_keep(states, network);
    predictor->has_begun = true;
    return FERRULE_OK;
}

static ferrule_status finish(ferrule_predictor *predictor, ferrule_status status) {
    frl_plan *plan = &predictor->network->plan;
    bool keeps_state = frl_predictor_keeps_state(predictor);
    if (!status && !keeps_state) status = frl_plan_run(plan, 0, plan->step_count);
    if (!status && keeps_state) status = step(predictor);
    predictor->has_outputs = !status;
    forget_pending(predictor);
    return status;
}

ferrule_status frl_predictor_run_rows(ferrule_predictor *predictor, const frl_feed *feed,
                                      const int64_t *rows, int64_t count) {
    for (int64_t i = 0; i < predictor->ports.input_count; i++)
        predictor->mask_ranks[i] = feed->channels[i].mask_rank;
    ferrule_status status = frl_predictor_begin(predictor);
    if (!status) status = choose_network(predictor);
    if (!status)
        status = frl_network_load(predictor->network, predictor->regions, feed, rows, count);
    return finish(predictor, status);
}

static ferrule_status check_pending(ferrule_predictor *predictor) {
    const frl_ports *ports = &predictor->ports;
    const frl_given *pending = predictor->pending;
    predictor->is_one_step = predictor->is_stateful;
    for (int64_t i = 0; i < ports->input_count; i++) {
        int64_t batch = pending[i].count, first = pending[0].count;
        if (!pending[i].example.values)
            return frl_fail(FERRULE_E_USAGE, "input '%s' has not been set for this run",
                            ports->items[i].name);
        if (batch != first)
            return frl_fail(FERRULE_E_SHAPE, "input '%s' has %lld examples, but '%s' has %lld",
                            ports->items[i].name, (long long)batch, ports->items[0].name,
                            (long long)first);
        predictor->is_one_step &= pending[i].is_one_step || !frl_predictor_steps(predictor, i);
        predictor->is_packed |= pending[i].starts != NULL;
    }
    return FERRULE_OK;
}

static ferrule_status load_pending(ferrule_predictor *predictor) {
    ferrule_status status = frl_predictor_begin(predictor);
    if (!status) status = check_pending(predictor);
    if (!status) status = bind(predictor);
    for (int64_t i = 0; i < predictor->ports.input_count && !status; i++)
        status = frl_predictor_write_input(predictor, i);
    return status;
}

ferrule_status ferrule_predictor_run(ferrule_predictor *predictor) {
    return predictor ? finish(predictor, load_pending(predictor)) : frl_fail_null();
}

// The room is checked first, since a call that fails must not have taken a step.
ferrule_status frl_predictor_run_into(float *output, ferrule_predictor *predictor, size_t count) {
    ferrule_status status = load_pending(predictor);
    if (!status) status = frl_predictor_check_room(predictor, count);
    status = finish(predictor, status);
    return status ? status
                  : ferrule_predictor_get_output(output, predictor, NULL, FERRULE_FLOAT32, count);
}

static ferrule_status write_record(const ferrule_predictor *predictor, int64_t port,
                                   const frl_header *header, const char *const *cells) {
    const frl_encoder *encoder = &predictor->ports.items[port].encoder;
    const frl_network *network = predictor->network;
    const frl_terminal *input = &network->terminals[port];
    ferrule_status status = frl_encoder_locate(predictor->positions, encoder, header);
    if (status) return status;
    if (input->mask) frl_set(frl_plan_tensor(&network->plan, input->mask), 0, 1);
    frl_option missing;
    if (frl_option_find(&missing, frl_text_string(&predictor->model->description.data), "missing"))
        return FERRULE_E_OPTION;
    for (int64_t i = 0, index = 0; i < encoder->count; i++) {
        const frl_column *column = &encoder->columns[i];
        frl_cell cell = frl_cell_parse(cells[predictor->positions[i]]);
        if (missing.name[0] && frl_cell_is_listed(&cell, missing.value))
            cell = frl_cell_parse(NULL);
        status = frl_column_check(column, &cell);
        if (status) return frl_fail_in(status, "column '%s'", column->name);
        index =
            frl_column_encode(column, &cell, frl_plan_tensor(&network->plan, input->value), index);
    }
    return FERRULE_OK;
}

ferrule_status ferrule_predict_record(ferrule_predictor *predictor, const char *const *names,
                                      const char *const *cells, size_t count) {
    if (!predictor || !cells) return frl_fail_null();
    const frl_port *port = &predictor->ports.items[0];
    ferrule_shape shape = port->shape;
    ferrule_status status = frl_predictor_begin(predictor);
    predictor->is_one_step = frl_predictor_steps(predictor, 0);
    if (predictor->is_one_step) shape.sizes[0] = 1;
    if (!status && !port->encoder.table_width)
        status = frl_fail(FERRULE_E_USAGE, "the model was not trained on a table; give it arrays");
    if (!status && frl_shape_count(&shape) != frl_encoder_width(&port->encoder))
        status = frl_fail(FERRULE_E_USAGE, "to this model a record is one step of a sequence; make "
                                           "the predictor with stateful=true");
    const frl_ports *ports = &predictor->ports;
    for (int64_t i = 0; i < ports->input_count; i++)
        predictor->pending[i] =
            (frl_given){.example.shape = i ? ports->items[i].shape : shape, .count = 1};
    if (!status) status = bind(predictor);
    for (int64_t i = 0; i < ports->input_count && !status; i++)
        status = write_record(predictor, i, &(frl_header){names, (int64_t)count}, cells);
    return finish(predictor, status);
}
