#include "io/table/sample.h"

#include "io/table/notation.h"

#include <string.h>

frl_sample *frl_sample_new(const ferrule_context *context) {
    frl_sample *sample = frl_allocate(context, 1, sizeof *sample);
    for (int i = 0; sample && i < FRL_SAMPLE_RECORDS; i++)
        sample->records[i].text.context = context;
    return sample;
}

void frl_sample_free(frl_sample *sample) {
    if (!sample) return;
    for (int i = 0; i < FRL_SAMPLE_RECORDS; i++) frl_record_free(&sample->records[i]);
    frl_release(sample->records[0].text.context, sample);
}

ferrule_status frl_sample_take(frl_sample *sample, frl_scanner start) {
    const frl_record *records = sample->records;
    for (sample->count = 0; sample->count < FRL_SAMPLE_RECORDS; sample->count++) {
        ferrule_status status = frl_scan(&sample->records[sample->count], &start);
        if (status && status != FERRULE_E_FORMAT) return status;
        if (!records[sample->count].count) break;
    }
    sample->width = sample->agreeing = sample->extent = 0;
    for (int64_t i = 0; i < sample->count; i++) {
        int64_t agreeing = 0;
        for (int64_t j = 0; j < sample->count; j++)
            agreeing += records[j].count == records[i].count;
        if (agreeing > sample->agreeing ||
            (agreeing == sample->agreeing && records[i].count > sample->width)) {
            sample->agreeing = agreeing;
            sample->width = records[i].count;
        }
    }
    for (int64_t i = 0; i < sample->count; i++)
        if (records[i].count == sample->width)
            sample->extent = frl_max(sample->extent, records[i].extent);
    return FERRULE_OK;
}

static int64_t count_words(const frl_sample *sample) {
    int64_t words = 0;
    for (int64_t i = 1; i < sample->count; i++) // The first may be a header.
        for (int64_t j = 0; j < sample->records[i].count; j++)
            words += frl_notation_parse(sample->records[i].cells[j]).kind == FRL_CELL_TEXT;
    return words;
}

// Excel reads this line, and so other programs write it.
static void read_separator_line(frl_scanner *start) {
    const char *at = start->at + (*start->at == '"');
    if (!frl_loosely_equal(at, strnlen(at, 4), "sep=", 4) || !at[4] || !strchr(",;\t| :", at[4]))
        return;
    const char *end = at + 5 + (at[5] == '"');
    while (*end == at[4]) end++;
    if (*end != '\n') return;
    if (!start->separator) start->separator = at[4];
    start->at = end + 1;
    start->line++;
}

// The separator is the one under which most records have the same number of cells.
ferrule_status frl_find_separator(frl_scanner *start, frl_sample *sample) {
    // A tie goes to the earlier, as being less likely to stand inside a cell.
    static const char candidates[] = "\t;|, ";
    read_separator_line(start);
    char best = ',';
    int64_t most_agreeing = 0, fewest_words = 0;
    for (const char *candidate = candidates; *candidate && !start->separator; candidate++) {
        ferrule_status status =
            frl_sample_take(sample, (frl_scanner){start->at, start->line, *candidate});
        if (status) return status;
        if (sample->width < 2) continue;
        int64_t agreeing = sample->agreeing, words = count_words(sample);
        // Spaces are everywhere, so they must do clearly better, or else make numbers out of text.
        int64_t lead = agreeing - most_agreeing,
                clear = frl_min(most_agreeing, 3 + most_agreeing / 8);
        bool wins = *candidate != ' ' ? lead > 0
                                      : 2 * agreeing > sample->count &&
                                            (lead > clear || (lead >= 0 && words < fewest_words));
        if (!wins) continue;
        best = *candidate;
        most_agreeing = agreeing;
        fewest_words = words;
    }
    if (!start->separator) start->separator = best;
    return frl_sample_take(sample, *start);
}
