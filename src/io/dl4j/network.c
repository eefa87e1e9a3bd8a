// Lists the vertices of either kind of network, in the order in which their parameters are stored.
#include "io/dl4j/dl4j.h"

#include "base/number.h"
#include "base/sort.h"
#include "base/unicode.h"
#include "io/translate/builder.h"

frl_dl4j_object frl_dl4j_object_of(json_t *json) {
    json_t *tag = frl_member(json, "@class");
    if (!tag && json_object_size(json) > 1) tag = frl_member(json, "type");
    const char *name = frl_text_of(tag);
    if (!tag && json_object_size(json) == 1) {
        name = json_object_iter_key(json_object_iter(json));
        json = json_object_iter_value(json_object_iter(json));
    }
    bool is_known = !strchr(name, '.') || strstr(name, "org.deeplearning4j.nn.conf.") == name ||
                    strstr(name, "org.nd4j.linalg.") == name ||
                    strstr(name, "org.deeplearning4j.nn.weights.") == name;
    return (frl_dl4j_object){frl_short_class_name(name), json, !is_known};
}

json_t *frl_dl4j_field(json_t *fields, const char *name) {
    json_t *found = json_object_get(fields, name);
    for (void *at = json_object_iter(fields); at && !found;
         at = json_object_iter_next(fields, at)) {
        const char *key = json_object_iter_key(at), *letter = name;
        while (*key && frl_ascii_lower(*key) == frl_ascii_lower(*letter)) key++, letter++;
        if (!*key && !*letter) found = json_object_iter_value(at);
    }
    return json_is_null(found) || frl_is(frl_text_of(found), "NaN") ? NULL : found;
}

static ferrule_status allocate(frl_dl4j *network, size_t vertices, size_t edges, size_t outputs) {
    const ferrule_context *context = network->to.import->context;
    if (vertices > FRL_MOST_ENTRIES || outputs == 0 || outputs > vertices)
        return frl_fail(FERRULE_E_FORMAT, "it must have up to %d layers, and an output",
                        FRL_MOST_ENTRIES);
    network->vertices = frl_allocate(context, (int64_t)vertices, sizeof *network->vertices);
    network->edges = frl_allocate(context, (int64_t)edges + 1, sizeof *network->edges);
    network->outputs = frl_allocate(context, (int64_t)outputs, sizeof *network->outputs);
    return network->vertices && network->edges && network->outputs ? FERRULE_OK : FERRULE_E_MEMORY;
}

static frl_dl4j_vertex *add_vertex(frl_dl4j *network, const char *name) {
    frl_dl4j_vertex *vertex = &network->vertices[network->vertex_count++];
    frl_format(vertex->name, sizeof vertex->name, "%s", name);
    vertex->first_input = network->edge_count;
    return vertex;
}

// A wrapper may leave its name to the layer within.
static const char *name_of_layer(json_t *layer) {
    while (layer) {
        json_t *fields = frl_dl4j_object_of(layer).fields;
        if (*frl_text_of(frl_member(fields, "layerName")))
            return frl_text_of(frl_member(fields, "layerName"));
        layer = frl_member(fields, frl_member(fields, "fwd")     ? "fwd"
                                   : frl_member(fields, "layer") ? "layer"
                                                                 : "underlying");
    }
    return "";
}

static ferrule_status list_layers(frl_dl4j *network, json_t *confs) {
    size_t count = json_array_size(confs);
    ferrule_status status = allocate(network, count + 1, count, count > 0);
    if (status) return status;
    add_vertex(network, "input")->is_input = true;
    for (size_t i = 0; i < count; i++) {
        char number[32];
        json_t *conf = json_array_get(confs, i);
        frl_dl4j_vertex *vertex = add_vertex(network, name_of_layer(frl_member(conf, "layer")));
        if (!*vertex->name) frl_format(vertex->name, sizeof vertex->name, "layer%zu", i);
        frl_format(number, sizeof number, "%zu", i);
        vertex->conf = conf;
        vertex->preprocessor =
            frl_member(frl_member(network->config, "inputPreProcessors"), number);
        vertex->input_count = 1;
        network->edges[network->edge_count++] = (int64_t)i;
        if (frl_is(vertex->name, "input")) frl_format(network->vertices->name, FRL_NAME_SIZE, "x");
    }
    network->outputs[network->output_count++] = (int64_t)count;
    return FERRULE_OK;
}

// A graph, with its vertices numbered as DL4J numbers them: the inputs, then in the text's order.
typedef struct {
    json_t *names, *numbers, *sources;
    int64_t count, input_count;
    int64_t *order, *places, *waits, *consumers; // Each has one for each vertex.
} graph;

static json_t *sources_of(const graph *all, int64_t vertex) {
    return vertex < all->input_count
               ? NULL
               : frl_member(all->sources, frl_text_of(json_array_get(all->names, (size_t)vertex)));
}

static int64_t number_of(const graph *all, const json_t *name) {
    return frl_integer_or(json_object_get(all->numbers, frl_text_of(name)), -1);
}

static bool precedes_in_set(const void *buckets, int64_t a, int64_t b) {
    int64_t size = *(const int64_t *)buckets;
    return a % size != b % size ? a % size < b % size : a < b;
}

// Kahn's method, with each vertex's consumers in the order of a Java HashSet. Gives how many it
// placed, which with a cycle is not all.
static int64_t sort_as_java_does(const graph *all) {
    int64_t placed = 0;
    for (int64_t i = 0; i < all->count; i++) {
        all->waits[i] = (int64_t)json_array_size(sources_of(all, i));
        if (!all->waits[i]) all->order[placed++] = i;
    }
    for (int64_t head = 0; head < placed; head++) {
        int64_t count = 0, buckets = 16;
        for (int64_t i = 0; i < all->count; i++) {
            int64_t before = all->waits[i];
            json_t *sources = before ? sources_of(all, i) : NULL;
            for (size_t j = 0; j < json_array_size(sources); j++)
                all->waits[i] -= number_of(all, json_array_get(sources, j)) == all->order[head];
            if (all->waits[i] < before) all->consumers[count++] = i;
        }
        while (4 * count > 3 * buckets) buckets *= 2;
        frl_sort(all->consumers, count, precedes_in_set, &buckets);
        for (int64_t i = 0; i < count; i++)
            if (!all->waits[all->consumers[i]]) all->order[placed++] = all->consumers[i];
    }
    return placed;
}

static ferrule_status find_order(const graph *all, json_t *config) {
    json_t *names = frl_member(config, "topologicalOrderStr"),
           *numbers = frl_member(config, "topologicalOrder");
    int64_t placed = names || numbers ? (int64_t)json_array_size(names ? names : numbers)
                                      : sort_as_java_does(all);
    for (int64_t i = 0; i < all->count && (names || numbers); i++)
        all->order[i] = names ? number_of(all, json_array_get(names, (size_t)i))
                              : frl_integer_or(json_array_get(numbers, (size_t)i), -1);
    for (int64_t i = 0; i < all->count; i++) all->places[i] = -1;
    if (placed == all->count) return FERRULE_OK;
    return frl_fail(FERRULE_E_FORMAT,
                    "its vertices form a cycle, or one takes an input that there is not");
}

static ferrule_status place_vertex(frl_dl4j *network, const graph *all, int64_t number) {
    if (number < 0 || number >= all->count || all->places[number] >= 0)
        return frl_fail(FERRULE_E_FORMAT, "its order of vertices does not name each of them once");
    const char *name = frl_text_of(json_array_get(all->names, (size_t)number));
    frl_dl4j_vertex *vertex = add_vertex(network, name);
    json_t *sources = sources_of(all, number);
    vertex->is_input = number < all->input_count;
    vertex->input_count = (int64_t)json_array_size(sources);
    for (size_t i = 0; i < json_array_size(sources); i++) {
        int64_t source = number_of(all, json_array_get(sources, i));
        if (source < 0 || all->places[source] < 0)
            return frl_fail(
                FERRULE_E_FORMAT,
                "vertex '%.100s' takes '%.100s', which does not come before it: there is no "
                "such vertex, or they form a cycle",
                name, frl_text_of(json_array_get(sources, i)));
        network->edges[network->edge_count++] = all->places[source];
    }
    all->places[number] = network->vertex_count - 1;
    if (vertex->is_input) return FERRULE_OK;
    vertex->vertex = frl_dl4j_object_of(frl_member(frl_member(network->config, "vertices"), name));
    if (frl_dl4j_is(vertex->vertex, "LayerVertex")) {
        vertex->conf = frl_member(vertex->vertex.fields, "layerConf");
        vertex->preprocessor = frl_member(vertex->vertex.fields, "preProcessor");
    }
    return vertex->input_count ? FERRULE_OK
                               : frl_fail(FERRULE_E_FORMAT, "vertex '%.100s' has no inputs", name);
}

static ferrule_status place_all(frl_dl4j *network, const graph *all) {
    json_t *outputs = frl_member(network->config, "networkOutputs");
    size_t edges = 0;
    for (int64_t i = 0; i < all->count; i++) edges += json_array_size(sources_of(all, i));
    ferrule_status status = allocate(network, (size_t)all->count, edges, json_array_size(outputs));
    if (!status) status = find_order(all, network->config);
    for (int64_t i = 0; i < all->input_count && !status; i++)
        status = place_vertex(network, all, i);
    for (int64_t i = 0; i < all->count && !status; i++)
        if (all->order[i] < 0 || all->order[i] >= all->input_count)
            status = place_vertex(network, all, all->order[i]);
    for (size_t i = 0; i < json_array_size(outputs) && !status; i++) {
        int64_t number = number_of(all, json_array_get(outputs, i));
        if (number < 0 || all->places[number] < 0)
            return frl_fail(FERRULE_E_FORMAT, "its output '%.100s' is not a vertex",
                            frl_text_of(json_array_get(outputs, i)));
        network->outputs[network->output_count++] = all->places[number];
    }
    return status;
}

static ferrule_status list_graph(frl_dl4j *network, json_t *vertices) {
    json_t *inputs = frl_member(network->config, "networkInputs"), *vertex = NULL;
    graph all = {json_array(), json_object(), frl_member(network->config, "vertexInputs")};
    for (size_t i = 0; i < json_array_size(inputs); i++)
        frl_json_append(&all.names, json_incref(json_array_get(inputs, i)));
    const char *name = NULL;
    json_object_foreach(vertices, name, vertex) frl_json_append(&all.names, json_string(name));
    all.input_count = (int64_t)json_array_size(inputs);
    all.count = (int64_t)json_array_size(all.names);
    for (int64_t i = 0; i < all.count; i++)
        frl_json_set(&all.numbers, frl_text_of(json_array_get(all.names, (size_t)i)),
                     json_integer(i));
    all.order = frl_allocate(network->to.import->context, 4 * all.count + 1, sizeof *all.order);
    ferrule_status status =
        all.order && all.names && all.numbers
            ? FERRULE_OK
            : frl_fail(FERRULE_E_MEMORY, "out of memory while reading vertices");
    if (!status) {
        all.places = all.order + all.count;
        all.waits = all.places + all.count;
        all.consumers = all.waits + all.count;
        status = place_all(network, &all);
    }
    frl_release(network->to.import->context, all.order);
    json_decref(all.names);
    json_decref(all.numbers);
    return status;
}

ferrule_status frl_dl4j_list_vertices(frl_dl4j *network) {
    json_t *vertices = frl_member(network->config, "vertices");
    ferrule_status status = vertices ? list_graph(network, vertices)
                                     : list_layers(network, frl_member(network->config, "confs"));
    for (int64_t i = 0; i < network->output_count; i++)
        network->vertices[network->outputs[i]].is_output = true;
    return status;
}
