#include "io/table/header.h"

#include "io/table/notation.h"

#include <math.h>

// How a record compares with the sample's records below it.
typedef struct {
    int64_t words_over_numbers; // Its words in columns of numbers.
    int64_t numbers, recurring; // Its numbers, and its words that come again in their columns.
    bool over_numbers;          // There is a column of numbers.
    bool over_fractions;        // One of its whole numbers stands over some that are not.
    bool rises, counts;         // Its numbers are whole, and go up; and do so in even steps.
} contrast;

static void compare_column(contrast *out, const frl_sample *sample, int64_t below, int64_t column,
                           const frl_cell *top) {
    int64_t numbers = 0, words = 0;
    bool recurs = false, fractions = false;
    for (int64_t i = below; i < sample->count; i++) {
        const frl_record *record = &sample->records[i];
        if (!frl_sample_fits(sample, record) || column >= record->count) continue;
        frl_cell cell = frl_notation_parse(record->cells[column]);
        numbers += cell.kind == FRL_CELL_NUMBER;
        words += cell.kind == FRL_CELL_TEXT;
        fractions |= cell.kind == FRL_CELL_NUMBER && cell.number != floor(cell.number);
        recurs |= top->kind == FRL_CELL_TEXT && frl_cell_compare(top, &cell) == 0;
    }
    bool numeric = numbers > 0 && numbers >= words;
    out->over_numbers |= numeric;
    out->over_fractions |= top->kind == FRL_CELL_NUMBER && fractions;
    out->words_over_numbers += top->kind == FRL_CELL_TEXT && numeric;
    out->recurring += recurs;
}

static contrast compare(const frl_sample *sample, const frl_record *record, int64_t below) {
    contrast out = {.rises = true, .counts = true};
    double previous = 0, step = 0;
    for (int64_t column = 0; column < record->count; column++) {
        frl_cell cell = frl_notation_parse(record->cells[column]);
        compare_column(&out, sample, below, column, &cell);
        if (cell.kind != FRL_CELL_NUMBER) continue;
        out.rises &= cell.number == floor(cell.number) && (!out.numbers || cell.number > previous);
        out.counts &= out.rises && (out.numbers < 2 || cell.number - previous == step);
        step = cell.number - previous;
        out.numbers++;
        previous = cell.number;
    }
    return out;
}

static bool names_columns(const contrast *row) {
    if (!row->numbers) return row->words_over_numbers || (!row->recurring && !row->over_numbers);
    if (row->recurring) return false;
    // Names may be numbers: years, or the 0, 1, 2 that pandas gives.
    return row->words_over_numbers >= row->numbers || (row->words_over_numbers && row->rises) ||
           (row->counts && row->numbers >= (row->over_fractions ? 3 : 6));
}

// A spreadsheet pads a title with separators, so it is told by having one cell filled.
static bool is_title(const frl_sample *sample, const frl_record *record) {
    return sample->extent > 1 && record->extent == 1 &&
           frl_notation_parse(record->cells[0]).kind == FRL_CELL_TEXT;
}

static bool is_sparse(const frl_sample *sample, const frl_record *record) {
    return 2 * record->filled <= sample->extent;
}

// Of the records before the data, the fullest that reads as names; or -1. Those above it are export
// details, or the names of groups of columns.
static int64_t find_names(const frl_sample *sample, int64_t first) {
    enum { MOST_CANDIDATES = 32 };
    int64_t best = -1;
    for (int64_t i = first; i < frl_min(sample->count, first + MOST_CANDIDATES); i++) {
        const frl_record *record = &sample->records[i];
        if (!frl_sample_fits(sample, record) || is_title(sample, record)) continue;
        contrast row = compare(sample, record, i + 1);
        bool settled = best >= 0 && !is_sparse(sample, &sample->records[best]);
        if (names_columns(&row) && (best < 0 || record->filled > sample->records[best].filled) &&
            (!settled || row.words_over_numbers)) {
            best = i;
        } else if (settled || !is_sparse(sample, record)) {
            break;
        }
    }
    return best;
}

// numpy.savetxt writes the names as a comment.
static ferrule_status try_comment(frl_table_start *out, const frl_sample *sample, int64_t first) {
    const frl_record *row = &sample->records[first];
    if (!row->comments) return FERRULE_OK;
    frl_record comment = {.text.context = row->text.context};
    frl_scanner scanner = row->last_comment;
    ferrule_status status = frl_scan(&comment, &scanner);
    if (comment.count && comment.start.line == row->last_comment.line &&
        frl_sample_fits(sample, &comment) && !is_title(sample, &comment)) {
        contrast names = compare(sample, &comment, first);
        if (names.words_over_numbers && names_columns(&names))
            *out = (frl_table_start){row->last_comment, true, .titles = first};
    }
    frl_record_free(&comment);
    return status == FERRULE_E_MEMORY ? status : FERRULE_OK;
}

// With no header in sight, what was passed over may be a broken header or row, or a sparse one.
static bool may_be_a_row(const frl_sample *sample, int64_t index, frl_header_choice choice) {
    const frl_record *record = &sample->records[index];
    return record->filled > 1 || (choice != FRL_HEADER_YES && frl_sample_fits(sample, record) &&
                                  !compare(sample, record, index + 1).words_over_numbers);
}

ferrule_status frl_find_header(frl_table_start *out, const frl_sample *sample,
                               frl_header_choice choice) {
    const frl_record *records = sample->records;
    int64_t first = 0;
    while (first + 1 < sample->count &&
           (!frl_sample_fits(sample, &records[first]) ||
            (choice != FRL_HEADER_NO && is_title(sample, &records[first]))))
        first++;
    int64_t names = choice == FRL_HEADER_NO ? -1 : find_names(sample, first);
    if (names >= 0) {
        bool is_guess = choice == FRL_HEADER_AUTO &&
                        !compare(sample, &records[names], names + 1).words_over_numbers;
        *out = (frl_table_start){records[names].start, true, is_guess, names};
        return FERRULE_OK;
    }
    while (first > 0 && may_be_a_row(sample, first - 1, choice)) first--;
    *out = (frl_table_start){records[first].start, choice == FRL_HEADER_YES, .titles = first};
    return choice == FRL_HEADER_NO ? FERRULE_OK : try_comment(out, sample, first);
}
