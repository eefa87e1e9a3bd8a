#include "data/route.h"

#include "base/number.h"
#include "base/suggest.h"

typedef struct {
    frl_route *routes;
    int64_t count;
    const frl_table *table;
    int64_t target; // -1 if it is an input too, as in a forecast.
} router;

static bool has_column(const frl_route *route, int64_t column) {
    for (int64_t i = 0; i < route->count; i++)
        if (route->columns[i] == column) return true;
    return false;
}

static bool is_spare(const router *all, int64_t column) {
    for (int64_t i = 0; i < all->count; i++)
        if (has_column(&all->routes[i], column)) return false;
    return column != all->target && all->table->roles[column] != FRL_ROLE_IGNORED;
}

static ferrule_status find_input(frl_route **out, const router *all, const char *name) {
    frl_suggestion suggestion = {.given = name};
    for (*out = all->routes; *out < all->routes + all->count; ++*out) {
        if (strcmp((*out)->input, name) == 0) return FERRULE_OK;
        frl_suggestion_offer(&suggestion, (*out)->input);
    }
    return frl_fail(FERRULE_E_DATA, "route names '%s', which is none of the model's inputs; %s",
                    name, frl_suggestion_hint(&suggestion));
}

static ferrule_status add_column(frl_route *route, const router *all, const char *name) {
    int64_t column = 0;
    if (!route)
        return frl_fail(FERRULE_E_DATA, "route starts with '%s', but is a list of INPUT=COLUMNS",
                        name);
    ferrule_status status = frl_table_find_column(&column, all->table, "route", name);
    if (status) return status;
    if (column == all->target)
        return frl_fail(FERRULE_E_DATA,
                        "route gives input '%s' the column '%s', which is the target; choose "
                        "another with the option 'target'",
                        route->input, all->table->names[column]);
    if (!has_column(route, column)) route->columns[route->count++] = column;
    return FERRULE_OK;
}

static ferrule_status follow_option(const router *all) {
    frl_route *route = NULL;
    ferrule_status status = FERRULE_OK;
    for (const char *at = all->table->route; at && *(at += strspn(at, ", ")) && !status;) {
        char name[FRL_PATH_SIZE];
        size_t length = strcspn(at, "=,");
        frl_format(name, sizeof name, "%.*s", (int)length, at);
        status = at[length] == '=' ? find_input(&route, all, name) : add_column(route, all, name);
        at += length + (at[length] == '=');
    }
    return status;
}

static void follow_names(const router *all) {
    for (frl_route *route = all->routes; route < all->routes + all->count; route++) {
        if (route->count || (all->count == 1 && !route->takes_identifiers)) continue;
        int64_t column = frl_header_find(&all->table->header, route->input);
        if (column >= 0 && column != all->target) route->columns[route->count++] = column;
    }
}

static ferrule_status give_the_rest(const router *all) {
    frl_route *taker = NULL;
    for (frl_route *route = all->routes; route < all->routes + all->count; route++) {
        if (route->count) continue;
        for (int64_t column = 0; column < all->table->header.width && !taker; column++)
            if (is_spare(all, column)) route->columns[route->count++] = column;
        if (taker)
            return frl_fail(FERRULE_E_DATA,
                            "no column is named after input '%s' or '%s'; say which they take "
                            "with the option 'route', as in %s=COLUMN",
                            taker->input, route->input, taker->input);
        if (!route->count && all->count > 1)
            return frl_fail(FERRULE_E_DATA,
                            "no column is left for input '%s'; give it one with the option 'route'",
                            route->input);
        taker = route;
    }
    return FERRULE_OK;
}

ferrule_status frl_routes_find(frl_route *routes, int64_t count, const ferrule_data *data) {
    const frl_table *table = &data->source->table;
    router all = {routes, count, table,
                  data->source->stretches.horizon ? -1 : frl_table_target(table)};
    ferrule_status status = follow_option(&all);
    if (!status) follow_names(&all);
    if (!status) status = give_the_rest(&all);
    if (status) return frl_fail_in_data(status, data);
    for (int64_t column = 0; column < table->header.width; column++)
        if (is_spare(&all, column))
            frl_log(data->context, FERRULE_LOG_NOTE, "column '%s' is left out: no input takes it",
                    table->names[column]);
    return FERRULE_OK;
}
