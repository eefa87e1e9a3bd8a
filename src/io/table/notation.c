#include "io/table/notation.h"

#include "base/number.h"
#include "data/date.h"
#include "io/table/amounts.h"
#include "model/model.h"

#include <math.h>
#include <string.h>

frl_cell frl_notation_parse(const char *cell) {
    frl_cell parsed = frl_cell_parse(cell);
    frl_respelling plain;
    int sign = 0;
    if (parsed.kind == FRL_CELL_TEXT &&
        (frl_amount_respell(&plain, &sign, &parsed, '.') ||
         frl_amount_respell(&plain, &sign, &parsed, ',')) &&
        frl_parse_real(&parsed.number, plain.chars))
        parsed.kind = FRL_CELL_NUMBER;
    return parsed;
}

static void bear_witness(frl_witness *witness, const frl_cell *cell, int64_t line) {
    witness->line = line;
    frl_format(witness->text, sizeof witness->text, "%.*s", FRL_CELL_ARGUMENTS(*cell));
}

// Nearly every cell comes here. Its point could mark thousands only in a number such as 12.345.
static void vote_plainly(frl_column_notation *column, const frl_cell *cell, int64_t line) {
    const char *point = memchr(cell->text, '.', cell->length);
    column->numbers++;
    column->has_bare_amount |= fabs(cell->number) > 1;
    column->has_hundreds |= !point && fabs(cell->number) >= 100;
    if (!point) return;
    frl_respelling plain;
    int sign = 0;
    bool may_be_thousands = cell->text + cell->length - point == 4 && fabs(cell->number) >= 1 &&
                            (column->doubtful.line ? fabs(cell->number) < 1000
                                                   : frl_amount_respell(&plain, &sign, cell, ','));
    column->points += !may_be_thousands;
    if (may_be_thousands && !column->doubtful.line) bear_witness(&column->doubtful, cell, line);
}

static void vote_on_date(frl_column_notation *column, const frl_cell *cell, int64_t line) {
    enum { HOPELESS = 1000 };
    frl_date date;
    if (frl_date_parse(&date, cell)) {
        column->dates++;
        return;
    }
    unsigned readings = column->words > HOPELESS && !column->dates ? 0 : frl_date_readings(cell);
    if (!readings) return;
    column->dates++;
    column->needs_respelling = true;
    if (readings == FRL_ANY_ORDER) return;
    if (!column->first_date.line) {
        bear_witness(&column->first_date, cell, line);
        column->date_separator =
            column->first_date.text[strspn(column->first_date.text, "0123456789")];
    }
    column->wrong_orders |= FRL_ANY_ORDER & ~readings;
    if (column->wrong_orders == FRL_ANY_ORDER && !column->odd.line)
        bear_witness(&column->odd, cell, line);
}

void frl_notation_vote(frl_column_notation *column, const frl_cell *cell, int64_t line) {
    if (cell->kind == FRL_CELL_NUMBER) vote_plainly(column, cell, line);
    if (cell->kind != FRL_CELL_TEXT) return;
    frl_respelling plain;
    int sign = 0, other_sign = 0;
    bool by_point = frl_amount_respell(&plain, &sign, cell, '.');
    bool by_comma = frl_amount_respell(&plain, &other_sign, cell, ',');
    if (!by_point && !by_comma) {
        column->words++;
        vote_on_date(column, cell, line);
        return;
    }
    if (!by_point) sign = other_sign;
    column->numbers++;
    column->needs_respelling = true;
    column->points += !by_comma;
    column->commas += !by_point;
    if (sign && column->sign && sign != column->sign && !column->odd.line)
        bear_witness(&column->odd, cell, line);
    if (!column->sign) column->sign = sign;
    // A comma is the more doubtful mark, so it is the one to remember.
    bool has_comma = memchr(cell->text, ',', cell->length);
    if (by_point && by_comma && (has_comma || memchr(cell->text, '.', cell->length)) &&
        (!column->doubtful.line || (has_comma && !strchr(column->doubtful.text, ','))))
        bear_witness(&column->doubtful, cell, line);
}

static bool is_numeric(const frl_column_notation *column) {
    return column->numbers > 0 && column->numbers >= column->words;
}

static bool is_dated(const frl_column_notation *column) {
    return 2 * column->dates > column->numbers + column->words;
}

// The column's own evidence comes first, then the whole table's, then custom. 0 if they conflict.
static char decide_mark(const frl_column_notation *column, const frl_column_notation *table,
                        char separator) {
    if (!column->doubtful.line) return column->commas > column->points ? ',' : '.';
    if (column->points && column->commas) return 0;
    if (column->points || column->commas) return column->commas ? ',' : '.';
    bool has_comma = strchr(column->doubtful.text, ',');
    if (!table->commas) return table->points || !has_comma || separator == ',' ? '.' : 0;
    if (separator == ',' && !has_comma) return '.';
    return table->points ? 0 : ',';
}

static unsigned possible_orders(const frl_column_notation *column) {
    unsigned orders = FRL_ANY_ORDER & ~column->wrong_orders;
    // Nearly nobody writes 24/03/05 for a day in 2024, or 03.05.2024 for one in March.
    unsigned rare = column->date_separator == '.'   ? FRL_MONTH_FIRST | FRL_YEAR_FIRST
                    : column->date_separator == '/' ? FRL_YEAR_FIRST
                                                    : 0;
    return orders & ~rare ? orders & ~rare : orders;
}

// The same, with the option before all but the column's own evidence.
static frl_date_order decide_order(const frl_column_notation *column, unsigned table,
                                   unsigned given) {
    if (!column->first_date.line) return FRL_YEAR_FIRST;
    const unsigned own = possible_orders(column);
    if (own == FRL_HOUR_FIRST) return FRL_HOUR_FIRST;
    const unsigned choices[] = {given & ~column->wrong_orders, own, own & table};
    for (size_t i = 0; i < FRL_COUNT(choices); i++)
        if (__builtin_popcount(choices[i]) == 1) return choices[i];
    return 0;
}

// A trained model reads as dates just the columns that it did in training.
static bool wants_dates(const frl_table *table, int64_t index, const ferrule_model *model) {
    if (!model || !model->adapted)
        return table->roles[index] == FRL_ROLE_AUTO && index != table->target;
    for (const frl_port *port = model->ports.items;
         port < model->ports.items + model->ports.input_count; port++)
        for (int64_t i = 0; i < port->encoder.count; i++) {
            const frl_column *column = &port->encoder.columns[i];
            if (column->date_parts && (!port->encoder.named || !table->header.names ||
                                       frl_header_find(&table->header, column->name) == index))
                return true;
        }
    return false;
}

static ferrule_status refuse(const frl_witness *witness, int64_t index, const char *fault) {
    return frl_fail(FERRULE_E_DATA, "line %lld, column %lld: '%s' %s", (long long)witness->line,
                    (long long)index + 1, witness->text, fault);
}

#define SETTLE_MARK "; set the option 'decimal' to point or comma"
#define SETTLE_ORDER "; set the option 'dates' to day_first, month_first or year_first"

static ferrule_status settle_numbers(frl_column_notation *column, const frl_column_notation *all,
                                     const frl_table *table, int64_t index, char given) {
    const char before = column->decimal;
    column->decimal = (char)(given ? given : decide_mark(column, all, table->dialect.separator));
    column->needs_respelling |= column->decimal == ',' && column->doubtful.line;
    if (table->roles[index] != FRL_ROLE_AUTO) return FERRULE_OK;
    if (!column->decimal || (before && before != column->decimal && column->doubtful.line))
        return refuse(&column->doubtful, index, "may have thousands or a fraction" SETTLE_MARK);
    if (column->odd.line)
        return refuse(&column->odd, index,
                      "has another sign than the amounts above it; convert them to one unit, or "
                      "name the column in the option 'ignore'");
    if (column->sign != FRL_PERCENT || !column->has_bare_amount) return FERRULE_OK;
    return frl_fail(FERRULE_E_DATA,
                    "column %lld has percentages, and numbers above 1 with no sign, which may be "
                    "too; give all or none of them the sign",
                    (long long)index + 1);
}

static ferrule_status settle_dates(frl_column_notation *column, unsigned table, int64_t index,
                                   unsigned given) {
    if (column->wrong_orders == FRL_ANY_ORDER)
        return refuse(&column->odd, index,
                      "has its day and month the other way about from the dates above it; write "
                      "them all alike");
    column->order = decide_order(column, table, given);
    if (column->order) return FERRULE_OK;
    return refuse(&column->first_date, index, "could be more than one date" SETTLE_ORDER);
}

// With no evidence at all; or with only the table's, which makes fractions of 1,360 beside 955.
static bool is_guess(const frl_column_notation *column, const frl_column_notation *all) {
    if (!column->decimal || !column->doubtful.line || column->points || column->commas)
        return false;
    return (!all->points && !all->commas) ||
           (column->has_hundreds && strchr(column->doubtful.text, column->decimal));
}

static void tell(const frl_column_notation *columns, const frl_column_notation *all,
                 const ferrule_data *data, const frl_open_options *options) {
    const frl_table *table = &data->source->table;
    const char *origin = data->source->origin;
    const frl_column_notation *guessed = NULL;
    for (int64_t i = table->header.width - 1; i >= 0; i--)
        if (table->roles[i] == FRL_ROLE_AUTO && is_guess(&columns[i], all)) guessed = &columns[i];
    if (table->dialect.date_order)
        frl_log(data->context, FERRULE_LOG_NOTE, "%s: dates are read as %s", origin,
                table->dialect.date_order);
    if (options->decimal) return;
    if (table->dialect.decimal == ',')
        frl_log(data->context, FERRULE_LOG_NOTE, "%s: numbers are read with a decimal comma",
                origin);
    if (guessed)
        frl_log(data->context, FERRULE_LOG_WARNING,
                "%s: line %lld: '%s' is read as having %s; if that is wrong, set the option "
                "'decimal' to %s",
                origin, (long long)guessed->doubtful.line, guessed->doubtful.text,
                strchr(guessed->doubtful.text, guessed->decimal) ? "a fraction" : "thousands",
                guessed->decimal == ',' ? "point" : "comma");
}

static void describe(frl_dialect *dialect, const frl_column_notation *column) {
    if (column->decimal && (column->points || column->commas || column->doubtful.line) &&
        dialect->decimal != ',')
        dialect->decimal = column->decimal;
    if (column->order && column->first_date.line && column->order != FRL_HOUR_FIRST)
        dialect->date_order = frl_choice_name(frl_date_orders, (int)column->order);
}

ferrule_status frl_notation_settle(frl_column_notation *columns, ferrule_data *data,
                                   const frl_open_options *options, bool repeats) {
    frl_table *table = &data->source->table;
    frl_column_notation all = {0};
    unsigned orders = 0; // Those that some column is sure of.
    for (const frl_column_notation *at = columns; at < columns + table->header.width; at++) {
        all.points += is_numeric(at) ? at->points : 0;
        all.commas += is_numeric(at) ? at->commas : 0;
        if (is_dated(at) && __builtin_popcount(possible_orders(at)) == 1)
            orders |= possible_orders(at) & ~(unsigned)FRL_HOUR_FIRST;
    }
    for (int64_t i = 0; i < table->header.width; i++) {
        frl_column_notation *column = &columns[i];
        const frl_date_order before = column->order;
        ferrule_status status = FERRULE_OK;
        if (is_numeric(column)) {
            status = settle_numbers(column, &all, table, i, (char)options->decimal);
        } else if (is_dated(column) && wants_dates(table, i, options->model)) {
            status = settle_dates(column, orders, i, options->dates);
        }
        if (!status && before && before != FRL_YEAR_FIRST && before != column->order)
            status =
                refuse(&column->first_date, i, "was misread, as later dates show" SETTLE_ORDER);
        if (status) return status;
        if (table->roles[i] == FRL_ROLE_AUTO) describe(&table->dialect, column);
    }
    if (!repeats) tell(columns, &all, data, options);
    return FERRULE_OK;
}

frl_cell frl_notation_respell(frl_respelling *room, const frl_column_notation *column,
                              frl_cell cell) {
    int sign = 0;
    if (!frl_notation_respells(column) || cell.kind == FRL_CELL_MISSING) return cell;
    bool is_plain = cell.kind == FRL_CELL_NUMBER && column->decimal == '.';
    bool changes = column->decimal
                       ? !is_plain && frl_amount_respell(room, &sign, &cell, column->decimal)
                       : frl_date_respell(room, &cell, column->order);
    return changes ? frl_cell_parse(room->chars) : cell;
}
