// How PyTorch names and lays out the tensors of the layers that we share with it.
#include "io/weights.h"

#include "base/number.h"
#include "base/unicode.h"

static bool is_one_of(const char *word, const char *const *words) {
    while (*words && strcmp(*words, word) != 0) words++;
    return *words != NULL;
}

static const char *type_of(const frl_entry *entry) {
    return !entry->type               ? ""
           : frl_entry_wrapped(entry) ? frl_entry_wrapped(entry)->name
                                      : entry->type->name;
}

// These treat each feature alone, or all alike.
static bool keeps_order(const frl_entry *entry) {
    static const char *const types[] = {"activation", "dropout", "batch_norm",
                                        "layer_norm", "prelu",   NULL};
    return is_one_of(type_of(entry), types);
}

// Whether PyTorch would have had the channels first in a layer's output.
static bool has_channels_first(const frl_network *network, int32_t index) {
    static const char *const lasts[] = {"dense",      "embedding", "attention", "lstm", "gru",
                                        "simple_rnn", "permute",   "reshape",   NULL};
    const frl_description *description = network->description;
    for (const frl_entry *entry = &description->entries[index];;
         entry = &description->entries[entry->inputs[0]]) {
        if (!entry->type)
            return description->options.layout == FRL_CHANNELS_FIRST || entry->shape.rank > 2;
        if (strstr(type_of(entry), "conv") || strstr(type_of(entry), "pool")) return true;
        if (is_one_of(type_of(entry), lasts)) return false;
    }
}

// The channels of what was flattened to make an entry's values, if PyTorch orders those otherwise.
// Or else 1.
static int64_t flattened_channels(const frl_network *network, int32_t index) {
    const frl_entry *entries = network->description->entries;
    while (keeps_order(&entries[index])) index = entries[index].inputs[0];
    if (strcmp(type_of(&entries[index]), "flatten") != 0) return 1;
    index = entries[index].inputs[0];
    ferrule_shape shape = frl_shape_of(&network->graph, network->results[index].value);
    bool has_positions = frl_shape_product(&shape, 1, shape.rank - 1) > 1;
    return has_positions && has_channels_first(network, index) ? frl_shape_channels(&shape) : 1;
}

static bool is_dense(const frl_entry *entry) {
    return strcmp(type_of(entry), "dense") == 0 ||
           (entry->type && entry->type->head == FRL_HEAD_WITH_UNITS);
}

static frl_option option_of(const frl_description *description, const frl_entry *entry,
                            const char *name) {
    const frl_layer_type *wrapped = frl_entry_wrapped(entry);
    frl_text text = {.context = description->context};
    frl_settings_write(&text, (wrapped ? wrapped : entry->type)->fields,
                       wrapped ? frl_wrapped_config(entry->config, entry->type->config_size)
                               : entry->config);
    frl_option found = {0};
    frl_option_find(&found, frl_text_string(&text), name);
    frl_text_free(&text);
    return found;
}

ferrule_status frl_pytorch_check(const frl_network *network) {
    const frl_description *description = network->description;
    for (const frl_entry *entry = description->entries;
         entry < description->entries + description->count; entry++) {
        for (int i = 0; i < entry->input_count && !keeps_order(entry) && !is_dense(entry); i++)
            if (flattened_channels(network, entry->inputs[i]) > 1)
                return frl_fail_in_entry(
                    frl_fail(FERRULE_E_OPTION,
                             "it takes a flatten, whose order is not PyTorch's; put a `permute` "
                             "that brings the channels first before that"),
                    entry);
        if (strstr(type_of(entry), "_norm") &&
            strcmp(option_of(description, entry, "epsilon").value, "0.001") == 0)
            frl_log(description->context, FERRULE_LOG_WARNING,
                    "layer '%s' has the default epsilon of 0.001, but PyTorch's is 1e-5; set "
                    "\"epsilon\" to that of its module",
                    entry->name);
    }
    return FERRULE_OK;
}

static void name_source(frl_weight_source *out, int which, const char *module, const char *name) {
    frl_format(out->names[which], sizeof out->names[which], "%s.%s", module, name);
}

// From [rows, columns], of which ours is the transpose of block `block` of `blocks` along the rows.
// A vector is a column.
static void take_block(frl_weight_source *out, const ferrule_shape *ours, int block, int blocks) {
    int64_t rows = frl_shape_channels(ours), columns = frl_shape_rows(ours);
    out->shape = (ferrule_shape){ours->rank, {rows * blocks, columns}};
    out->view = (frl_strided){.shape = FERRULE_SHAPE(columns, rows), .strides = {1, columns}};
    out->first = block * rows * columns;
}

// Our first axis is [positions, channels], where the file has [channels, positions].
static void unflatten(frl_weight_source *out, int64_t channels) {
    frl_strided *view = &out->view;
    int64_t positions = view->shape.sizes[0] / channels, stride = view->strides[0];
    if (channels == 1 || view->shape.sizes[0] % channels) return;
    *view = (frl_strided){.shape = FERRULE_SHAPE(positions, channels,
                                                 view->shape.rank > 1 ? view->shape.sizes[1] : 1),
                          .strides = {stride, stride * positions, view->strides[1]}};
}

// From [b, a, window...] to [window..., a, b].
static void take_filters(frl_weight_source *out, ferrule_shape ours, bool is_depthwise) {
    int last = ours.rank - 1, order[FERRULE_MAX_RANK] = {0};
    if (is_depthwise) {
        ours.sizes[last] *= ours.sizes[last - 1];
        ours.sizes[last - 1] = 1;
    }
    for (int axis = 0; axis <= last; axis++) {
        order[axis] = axis < last - 1 ? axis + 2 : last - axis;
        out->shape.sizes[order[axis]] = ours.sizes[axis];
    }
    frl_strided stored = frl_strided_dense(FERRULE_FLOAT32, out->shape, NULL);
    out->view = frl_strided_permute(&stored, order);
}

static bool skip_prefix(const char **text, const char *prefix) {
    bool is_there = strncmp(*text, prefix, strlen(prefix)) == 0;
    if (is_there) *text += strlen(prefix);
    return is_there;
}

static bool has_tensor(const frl_safetensors *file, const char *module, const char *name) {
    frl_weight_source probe;
    name_source(&probe, 0, module, name);
    return json_object_get(file->header, probe.names[0]) != NULL;
}

// A layer named MODULE_l1 is the second of that module's. A cell on its own has no such number.
static ferrule_status find_recurrent(frl_weight_source *out, const frl_network *network,
                                     const frl_parameters *table, const frl_parameter *item,
                                     const frl_safetensors *file) {
    const frl_entry *entry = &network->description->entries[item->layer];
    const char *role = item->name + strlen(entry->name) + 1, *level = strrchr(entry->name, '_');
    bool has_level = level && level[1] == 'l' && frl_ascii_is_digit(level[2]) &&
                     !has_tensor(file, entry->name, "weight_ih_l0");
    char module[FRL_NAME_SIZE], name[FRL_NAME_SIZE], second[sizeof item->name + 16];
    frl_format(module, sizeof module, "%.*s",
               has_level ? (int)(level - entry->name) : FRL_NAME_SIZE, entry->name);
    if (!has_level) level = has_tensor(file, module, "weight_ih") ? "" : "_l0";
    const char *way =
        !skip_prefix(&role, "forward_") && skip_prefix(&role, "backward_") ? "_reverse" : "";
    frl_format(second, sizeof second, "%.*srecurrent_bias", (int)(role - item->name), item->name);
    bool is_recurrent = skip_prefix(&role, "recurrent_");
    for (int i = 0; i < 1 + (!is_recurrent && strcmp(role, "bias") == 0 &&
                             !frl_parameters_find(table, second));
         i++) {
        frl_format(name, sizeof name, "%s_%s%s%s", role, is_recurrent || i ? "hh" : "ih", level,
                   way);
        name_source(out, i, module, name);
    }
    take_block(out, &item->shape, 0, 1);
    out->swaps_gates = strcmp(type_of(entry), "gru") == 0;
    if (!out->swaps_gates ||
        strcmp(option_of(network->description, entry, "reset_after").value, "false") != 0)
        return FERRULE_OK;
    return frl_fail_in_entry(frl_fail(FERRULE_E_OPTION, "PyTorch's GRU needs reset_after=true"),
                             entry);
}

static void find_attention(frl_weight_source *out, const char *module, const char *role,
                           const ferrule_shape *shape, const frl_safetensors *file) {
    static const char *const parts[] = {"query_", "key_", "value_", "output_"};
    int part = 0;
    while (part < 3 && !skip_prefix(&role, parts[part])) part++;
    skip_prefix(&role, parts[3]);
    bool is_joined =
        part < 3 && (strcmp(role, "bias") == 0 || !has_tensor(file, module, "q_proj_weight"));
    char name[FRL_NAME_SIZE];
    frl_format(name, sizeof name, "%.*s_proj%c%s", part == 3 || is_joined ? 3 : 1,
               part == 3   ? "out"
               : is_joined ? "in"
                           : parts[part],
               part == 3 ? '.' : '_', role);
    name_source(out, 0, module, name);
    take_block(out, shape, is_joined ? part : 0, is_joined ? 3 : 1);
}

static const char *renamed(const char *role) {
    static const char *const names[][2] = {{"gamma", "weight"},
                                           {"beta", "bias"},
                                           {"alpha", "weight"},
                                           {"mean", "running_mean"},
                                           {"variance", "running_var"}};
    for (size_t i = 0; i < FRL_COUNT(names); i++)
        if (strcmp(role, names[i][0]) == 0) return names[i][1];
    return role;
}

ferrule_status frl_pytorch_source(frl_weight_source *out, const frl_network *network,
                                  const frl_parameters *table, const frl_parameter *item,
                                  const frl_safetensors *file) {
    const frl_entry *entry = &network->description->entries[item->layer];
    const frl_layer_type *wrapped = frl_entry_wrapped(entry);
    const char *type = type_of(entry), *role = item->name + strlen(entry->name) + 1;
    if ((wrapped ? wrapped : entry->type)->is_recurrent)
        return find_recurrent(out, network, table, item, file);
    bool is_per_feature = keeps_order(entry) || strcmp(type, "group_norm") == 0,
         is_weight = strcmp(role, "weight") == 0;
    name_source(out, 0, entry->name, is_per_feature ? renamed(role) : role);
    if (is_per_feature && frl_shape_rows(&item->shape) == 1) { // A slope may have axes of size 1.
        out->shape = FERRULE_SHAPE(frl_shape_channels(&item->shape));
        out->view = frl_strided_dense(FERRULE_FLOAT32, out->shape, NULL);
    }
    if (strcmp(type, "attention") == 0) find_attention(out, entry->name, role, &item->shape, file);
    if (is_weight && item->shape.rank > 2 && strstr(type, "conv"))
        take_filters(out, item->shape, strstr(type, "depthwise"));
    if (is_weight && is_dense(entry)) take_block(out, &item->shape, 0, 1);
    if (is_per_feature || (is_weight && is_dense(entry)))
        unflatten(out, flattened_channels(network, entry->inputs[0]));
    return FERRULE_OK;
}
