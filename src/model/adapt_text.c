#include "model/adapt.h"

// The room that the description gives the vocabulary, or 0 if it leaves that to the data.
static int64_t room_of(const frl_description *description) {
    int64_t room = 0;
    for (int64_t i = 0; i < description->count; i++) {
        const int64_t *size = frl_entry_open_size(&description->entries[i]);
        if (size && *size && (!room || *size < room)) room = *size;
    }
    return room;
}

// A prompt may be of any length, so the steps are left free.
static ferrule_status settle(ferrule_model *draft, const ferrule_model *model, int32_t input,
                             int64_t tokens) {
    frl_description *description = &draft->description;
    if (frl_entry_is_open(&description->entries[input]))
        description->entries[input].shape = FERRULE_SHAPE(FERRULE_FREE);
    for (int64_t i = 0; i < description->count; i++) {
        const frl_entry *entry = &description->entries[i];
        if (entry->type && frl_entry_is_open(entry)) frl_entry_settle(entry, tokens);
    }
    ferrule_status status = frl_model_lay_out(draft);
    frl_survey target = {.names_classes = true, .is_whole = true, .classes = tokens};
    for (int64_t i = 1; i < draft->ports.count && !status; i++)
        if (frl_draft_needs_survey(model, &draft->ports.items[i]))
            frl_draft_settle_head(draft, model, &draft->ports.items[i], &target);
    return status ? status : frl_model_lay_out(draft);
}

static ferrule_status fit_port(frl_port *port, const ferrule_data *data, int64_t room) {
    ferrule_status status = frl_vocabulary_fit(&port->encoder.vocabulary, data, room);
    int64_t count = port->encoder.vocabulary.count;
    if (status || frl_port_takes_tokens(port, count)) return status;
    if (port->kind == FRL_PORT_INPUT) {
        frl_error_set("input '%s' has shape %s, but text needs shape [?]; leave \"inputs\" out of "
                      "the description, or correct it",
                      port->name, frl_shape_text(&port->shape).chars);
    } else {
        frl_error_set(
            "layer '%s' gives shape %s, but text needs a cross_entropy of shape [?, %lld], "
            "for the next token at every step; set \"return_sequences\" on recurrent layers",
            port->name, frl_shape_text(&port->shape).chars, (long long)count);
    }
    return frl_fail_in_data(FERRULE_E_SHAPE, data);
}

ferrule_status frl_adapt_to_text(ferrule_model *draft, const ferrule_model *model,
                                 const ferrule_data *data) {
    int32_t input = 0;
    ferrule_status status = frl_draft_find_input(&input, draft, data, "a text");
    if (!status && !frl_description_index_reader(&draft->description, input))
        return frl_fail_in_data(
            frl_fail(FERRULE_E_DATA, "text gives indices, so start the model with an 'embedding'"),
            data);
    int64_t room = room_of(&model->description);
    frl_vocabulary trial = {0};
    if (!status) status = frl_vocabulary_fit(&trial, data, room);
    if (!status) status = settle(draft, model, input, trial.count);
    frl_vocabulary_free(&trial, data->context);
    for (int64_t i = 0; i < draft->ports.count && !status; i++)
        if (draft->ports.items[i].kind != FRL_PORT_FEATURES)
            status = fit_port(&draft->ports.items[i], data, room);
    return status;
}
