#include "layer/reconstruction.h"

#include "base/number.h"
#include "layer/losses.h"
#include "layer/mask.h"
#include "layer/output.h"
#include "op/math.h"

#include <math.h>
#include <string.h>

// clang-format off
#define PART_FIELDS \
    {FRL_FIELD(frl_rebuilt_part, activation), FRL_CHOICE(frl_activations_or_auto), FRL_AUTO}, \
    {FRL_FIELD(frl_rebuilt_part, columns), FRL_POSITIVE, FRL_AUTO}, {0}

static const frl_field distribution_fields[] = {PART_FIELDS};
static const frl_field loss_fields[] = {
    {FRL_NAMED_FIELD("name", frl_rebuilt_part, loss), FRL_CHOICE(frl_losses), "squared_error"},
    PART_FIELDS};
static const frl_variant kinds[] = {
    {"gaussian", distribution_fields}, {"bernoulli", distribution_fields},
    {"exponential", distribution_fields}, {"loss", loss_fields}, {0}};
// clang-format on

static const frl_variants part_kinds = {"a distribution or a loss, or a list of them", kinds};

static frl_field part_field(const frl_field *field) {
    return (frl_field){field->name, 0, sizeof(frl_rebuilt_part), FRL_VARIANT(part_kinds)};
}

static bool parse(void *member, const frl_field *field, const char *text) {
    frl_reconstruction *all = member;
    frl_field one = part_field(field);
    bool is_list = *text == '[' && text[strlen(text) - 1] == ']';
    const char *end = text + strlen(text) - is_list;
    all->count = 0;
    for (const char *start = text + is_list, *at = start; at <= end; start = ++at) {
        for (int depth = 0; at < end && (depth > 0 || *at != ','); at++)
            depth += (*at == '[') - (*at == ']');
        if (all->count == (int64_t)FRL_COUNT(all->parts)) {
            frl_error_set("'%s' can have at most %zu parts", field->name, FRL_COUNT(all->parts));
            return false;
        }
        char part[FRL_PATH_SIZE];
        start += frl_min((int64_t)strspn(start, " "), at - start);
        frl_format(part, sizeof part, "%.*s", (int)(at - start), start);
        if (!frl_type_variant.parse(&all->parts[all->count++], &one, part)) return false;
    }
    return true;
}

static void write_parts(frl_text *out, const void *member, const frl_field *field) {
    const frl_reconstruction *all = member;
    frl_field one = part_field(field);
    for (int64_t i = 0; i < all->count; i++) {
        if (all->count > 1) frl_text_append(out, i ? ", " : "[");
        frl_type_variant.write(out, &all->parts[i], &one);
    }
    if (all->count > 1) frl_text_append(out, "]");
}

static void describe(frl_text *out, const frl_field *field) {
    (void)field;
    frl_text_append(out, part_kinds.noun);
}

const frl_field_type frl_type_reconstruction = {parse, write_parts, describe, .explains = true};

static int64_t columns_of(const frl_reconstruction *all, int64_t index, int64_t channels) {
    if (all->parts[index].columns) return all->parts[index].columns;
    for (int64_t i = 0; i < all->count; i++) channels -= all->parts[i].columns;
    return channels;
}

static bool takes_logits(const frl_rebuilt_part *part) {
    return part->kind == FRL_BY_LOSS &&
           (part->loss == FRL_CROSS_ENTROPY || part->loss == FRL_BINARY_CROSS_ENTROPY);
}

static frl_activation activation_of(const frl_rebuilt_part *part) {
    if (part->activation != FRL_ACTIVATION_AUTO) return (frl_activation)part->activation;
    if (part->kind == FRL_BY_LOSS) return frl_loss_rules[part->loss].activation;
    return part->kind == FRL_BERNOULLI ? FRL_SIGMOID : FRL_IDENTITY;
}

static void check_loss(frl_graph *graph, const frl_rebuilt_part *part) {
    const char *name = frl_choice_name(frl_losses, (int)part->loss);
    if (part->loss == FRL_LOSS_AUTO || part->loss == FRL_F_MEASURE ||
        part->loss == FRL_MIXTURE_DENSITY)
        frl_graph_fail(graph, FERRULE_E_OPTION, "the loss %s cannot compare a row with its input",
                       name);
    if (takes_logits(part) && activation_of(part) != frl_loss_rules[part->loss].activation)
        frl_graph_fail(
            graph, FERRULE_E_OPTION, "the loss %s needs the activation %s", name,
            frl_choice_name(frl_activations, (int)frl_loss_rules[part->loss].activation));
}

int64_t frl_reconstruction_width(frl_site *site, const frl_reconstruction *all, int64_t channels) {
    int64_t width = 0, covered = 0, least = 1;
    for (int64_t i = 0; i < all->count; i++) {
        int64_t columns = columns_of(all, i, channels);
        if (all->parts[i].kind == FRL_BY_LOSS) check_loss(site->graph, &all->parts[i]);
        least = frl_min(least, columns);
        covered += columns;
        width += all->parts[i].kind == FRL_GAUSSIAN ? 2 * columns : columns;
    }
    if (covered != channels || least < 1)
        frl_graph_fail(site->graph, FERRULE_E_SHAPE,
                       "the 'columns' of its reconstruction must come to its %lld channels; one "
                       "part may leave them out, and takes the rest",
                       (long long)channels);
    return site->graph->status ? 1 : width;
}

static frl_value channels_from(frl_graph *graph, frl_value x, int64_t first, int64_t count) {
    ferrule_shape shape = frl_shape_of(graph, x);
    if (count == frl_shape_channels(&shape)) return x;
    return frl_slice(graph, x, shape.rank - 1, first, first + count);
}

static frl_value reduce_rows(frl_graph *graph, frl_reduction reduction, frl_value x) {
    int rank = frl_shape_of(graph, x).rank;
    return frl_reduce(graph, reduction, x, rank - 1, rank);
}

static frl_value gaussian_terms(frl_graph *graph, frl_value numbers, frl_value x, int64_t columns) {
    frl_value miss = frl_subtract(graph, x, channels_from(graph, numbers, 0, columns));
    frl_value log_variance = channels_from(graph, numbers, columns, columns);
    frl_value precision = frl_unary(graph, FRL_EXP, frl_affine(graph, log_variance, -1, 0));
    frl_value squares = frl_multiply(graph, frl_multiply(graph, miss, miss), precision);
    return frl_affine(graph, frl_add(graph, squares, log_variance), 0.5, log(2 * M_PI) / 2);
}

// Any other activation than the sigmoid is trusted to give a probability.
static frl_value bernoulli_terms(frl_graph *graph, frl_value chances, frl_value x) {
    chances = frl_clip(graph, chances, 1e-7, 1 - 1e-7);
    frl_value yes = frl_multiply(graph, x, frl_unary(graph, FRL_LOG, chances));
    frl_value no = frl_multiply(graph, frl_affine(graph, x, -1, 1),
                                frl_unary(graph, FRL_LOG, frl_affine(graph, chances, -1, 1)));
    return frl_affine(graph, frl_add(graph, yes, no), -1, 0);
}

static frl_value part_losses(frl_site *site, const frl_rebuilt_part *part, frl_value logits,
                             frl_value x) {
    frl_graph *graph = site->graph;
    frl_value numbers = frl_activate(graph, activation_of(part), logits), terms = FRL_NONE;
    const frl_loss_rule *rule = &frl_loss_rules[part->loss];
    if (graph->status) return FRL_NONE;
    if (part->kind == FRL_GAUSSIAN) {
        terms = gaussian_terms(graph, numbers, x, frl_channels(site, x));
    } else if (part->kind == FRL_EXPONENTIAL_RATE) { // The numbers are the rates' logarithms.
        terms = frl_subtract(graph, frl_multiply(graph, frl_unary(graph, FRL_EXP, numbers), x),
                             numbers);
    } else if (part->kind == FRL_BERNOULLI) {
        terms = activation_of(part) == FRL_SIGMOID
                    ? frl_binary(graph, FRL_SIGMOID_CROSS_ENTROPY, logits, x)
                    : bernoulli_terms(graph, numbers, x);
    } else {
        terms = rule->formula(
            &(frl_loss_operands){site, graph, &(frl_loss_options){1, 1, 1}, logits, numbers, x});
        if (rule->terms == FRL_WHOLE_ROWS) return terms;
        if (rule->terms == FRL_AVERAGED) return reduce_rows(graph, FRL_MEAN, terms);
    }
    return reduce_rows(graph, FRL_SUM, terms);
}

frl_value frl_reconstruction_losses(frl_site *site, const frl_reconstruction *all,
                                    frl_value decoded, frl_value x) {
    frl_graph *graph = site->graph;
    frl_value sum = FRL_NONE;
    for (int64_t i = 0, number = 0, channel = 0; i < all->count && !graph->status; i++) {
        int64_t columns = columns_of(all, i, frl_channels(site, x));
        int64_t width = all->parts[i].kind == FRL_GAUSSIAN ? 2 * columns : columns;
        frl_value losses =
            part_losses(site, &all->parts[i], channels_from(graph, decoded, number, width),
                        channels_from(graph, x, channel, columns));
        sum = sum ? frl_add(graph, sum, losses) : losses;
        number += width;
        channel += columns;
    }
    return sum;
}

frl_value frl_reconstruction_mean(frl_site *site, const frl_reconstruction *all, frl_value decoded,
                                  int64_t channels) {
    frl_graph *graph = site->graph;
    frl_value means[FRL_COUNT(all->parts)] = {0};
    for (int64_t i = 0, number = 0; i < all->count && !graph->status; i++) {
        const frl_rebuilt_part *part = &all->parts[i];
        int64_t columns = columns_of(all, i, channels);
        int64_t width = part->kind == FRL_GAUSSIAN ? 2 * columns : columns;
        means[i] =
            frl_activate(graph, activation_of(part), channels_from(graph, decoded, number, width));
        means[i] = channels_from(graph, means[i], 0, columns);
        if (part->kind == FRL_EXPONENTIAL_RATE)
            means[i] = frl_unary(graph, FRL_EXP, frl_affine(graph, means[i], -1, 0));
        number += width;
    }
    if (graph->status || all->count == 1) return means[0];
    return frl_concat(graph, means, (int)all->count, frl_shape_of(graph, decoded).rank - 1);
}

// A check of the gradients moves the input, and so must find the whole derivative.
frl_value frl_own_input(frl_site *site, frl_value x) {
    x = frl_select(site->graph, x, site->mask, 0);
    return site->is_check ? x : frl_stop_gradient(site->graph, x);
}

void frl_own_loss_finish(frl_site *site, frl_value result, frl_value losses) {
    frl_head_target(site, FRL_TARGET_NONE, frl_shape_of(site->graph, result));
    if (losses) frl_head_finish(site, NULL, result, losses);
}
