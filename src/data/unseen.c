#include "data/unseen.h"

#include "base/number.h"

static int64_t columns_before(const frl_ports *ports, int64_t port) {
    int64_t count = 0;
    for (int64_t i = 0; i < port; i++) count += ports->items[i].encoder.count;
    return count;
}

frl_unseen *frl_unseen_new(const ferrule_context *context, const frl_ports *ports) {
    return frl_allocate(context, columns_before(ports, ports->count), sizeof(frl_unseen));
}

frl_unseen *frl_unseen_of(frl_unseen *all, const frl_ports *ports, int64_t port) {
    return all + columns_before(ports, port);
}

void frl_unseen_note(frl_unseen *unseen, const frl_column *column, const frl_cell *cell,
                     int64_t line) {
    if (!column->categorical || column->drops_rare || cell->kind == FRL_CELL_MISSING) return;
    int64_t category = frl_column_category(column, cell);
    if (category >= 0 && frl_cell_compare(cell, &column->categories[category]) == 0) return;
    frl_sightings *kind = category < 0 ? &unseen->unknown : &unseen->respelt;
    if (kind->count++ > 0) return;
    kind->line = line;
    frl_format(kind->text, sizeof kind->text, "%.*s", FRL_CELL_ARGUMENTS(*cell));
}

void frl_unseen_log(const frl_unseen *unseen, const frl_port *port,
                    const ferrule_context *context) {
    for (int64_t i = 0; i < port->encoder.count; i++) {
        const frl_column *column = &port->encoder.columns[i];
        const frl_sightings *unknown = &unseen[i].unknown, *respelt = &unseen[i].respelt;
        if (unknown->count)
            frl_log(context, column->rows ? FERRULE_LOG_NOTE : FERRULE_LOG_WARNING,
                    "rows whose '%s' was not seen in training, and which %s: %lld, the first "
                    "being '%s' at line %lld",
                    column->name,
                    column->rows                   ? "get the fallback"
                    : port->kind == FRL_PORT_INPUT ? "count as missing it"
                                                   : "count as wrong answers",
                    (long long)unknown->count, unknown->text, (long long)unknown->line);
        if (!respelt->count) continue;
        frl_cell first = frl_cell_parse(respelt->text);
        int64_t category = frl_column_category(column, &first);
        frl_log(context, FERRULE_LOG_NOTE,
                "rows whose '%s' matches a category but for letter case or a full stop: %lld, the "
                "first being '%s' at line %lld, which is taken as '%.60s'",
                column->name, (long long)respelt->count, respelt->text, (long long)respelt->line,
                category < 0 ? "that" : column->categories[category].text);
    }
}
