// The first records of a table, from which its separator and header are told.
#ifndef FRL_IO_TABLE_SAMPLE_H
#define FRL_IO_TABLE_SAMPLE_H

#include "io/table/scanner.h"

enum { FRL_SAMPLE_RECORDS = 128 };

typedef struct {
    frl_record records[FRL_SAMPLE_RECORDS];
    int64_t count;
    int64_t width;    // The commonest number of cells.
    int64_t agreeing; // The records that have that many.
    int64_t extent;   // The furthest that any of those is filled.
} frl_sample;

// NULL if memory runs out.
frl_sample *frl_sample_new(const ferrule_context *context);
void frl_sample_free(frl_sample *sample);

// Scans from `start`. Bad quoting ends the sample, and is left for the reader to report.
ferrule_status frl_sample_take(frl_sample *sample, frl_scanner start);

// Whether a record has the sample's width, give or take blank cells at the end.
static inline bool frl_sample_fits(const frl_sample *sample, const frl_record *record) {
    return record->extent <= sample->width && record->count >= sample->extent;
}

// Sets the separator, unless it is set, and moves past a first line such as "sep=;". Leaves the
// sample taken with that separator.
ferrule_status frl_find_separator(frl_scanner *start, frl_sample *sample);

#endif
