// What the tests of the readers share: sample files, and data sets written out as text.
#ifndef TESTS_IO_FILES_H
#define TESTS_IO_FILES_H

#include "support/witness.h"

#include "base/file.h"
#include "base/number.h"
#include "data/data.h"

#include <stdlib.h>
#include <zlib.h>

// A literal and its length, NULs included.
#define BYTES(literal) literal, sizeof(literal) - 1

// One of those that files/make.py makes.
static inline path_text sample_path(const char *name) {
    path_text path;
    frl_format(path.chars, sizeof path.chars, "%s/tests/io/files/%s", SOURCE_FOLDER, name);
    return path;
}

static inline frl_text bytes_of(const char *path) {
    frl_text bytes = {0};
    EXPECT_OK(frl_file_read(&bytes, path));
    return bytes;
}

static inline path_text gzipped_file(const char *name, const void *bytes, size_t size_bytes) {
    path_text path = temporary_path(name);
    gzFile file = gzopen(path.chars, "wb");
    EXPECT(file && gzwrite(file, bytes, (unsigned)size_bytes) == (int)size_bytes &&
               gzclose(file) == Z_OK,
           "cannot write %s", path.chars);
    return path;
}

// A table as "a|b / 1|'x' / ...": the names if it has any, then its rows, with text in quotes.
static inline void spell_table(frl_text *out, const frl_table *table) {
    for (int64_t i = 0; i < table->header.width && table->header.names; i++)
        frl_text_format(out, "%s%s", i ? "|" : "", table->names[i]);
    frl_cursor cursor;
    EXPECT_OK(frl_table_cursor(&cursor, table));
    for (int64_t i = 0; i < table->rows * table->header.width; i++) {
        int64_t column = i % table->header.width;
        frl_cell cell = frl_table_read(table, &cursor, i / table->header.width, column);
        frl_text_append(out, column ? "|" : out->length ? " / " : "");
        if (cell.kind == FRL_CELL_NUMBER) {
            frl_text_append(out, frl_real_text(cell.number).chars);
        } else if (cell.kind != FRL_CELL_MISSING) {
            frl_text_format(out, "'%.*s'", (int)cell.length, cell.text);
        }
    }
    frl_cursor_free(&cursor);
}

// Arrays as "x [2, 1] 0 1; y [2] 5 6".
static inline frl_text spell_data(const ferrule_data *data) {
    frl_text out = {0};
    if (data->source->is_table) spell_table(&out, &data->source->table);
    for (int64_t i = 0; i < data->source->array_count; i++) {
        const frl_array *array = &data->source->arrays[i];
        frl_text_format(&out, "%s%s %s", i ? "; " : "", array->name,
                        frl_shape_text(&array->tensor.shape).chars);
        frl_tensor values = array->tensor;
        void *copy = malloc((size_t)frl_tensor_bytes(&values) + 1);
        if (array->store.is_on_disk)
            EXPECT_OK(
                frl_store_read(values.data = copy, &array->store, 0, frl_tensor_bytes(&values)));
        for (int64_t j = 0; j < frl_tensor_count(&values); j++)
            frl_text_format(&out, " %g", frl_get(&values, j));
        free(copy);
    }
    return out;
}

// The file must read as `expected` and, unless `logs` is NULL, log that.
static inline void expect_reads_as(const char *label, const char *path, const char *options,
                                   const char *expected, const char *logs) {
    test_witness witness;
    witness_open(&witness);
    ferrule_data *data = NULL;
    EXPECT(!ferrule_data_open(&data, witness.context, path, "%s", options ? options : ""), "%s: %s",
           label, ferrule_last_error());
    frl_text actual = spell_data(data);
    EXPECT(strcmp(frl_text_string(&actual), expected) == 0, "%s: wanted\n%s\nbut got\n%s", label,
           expected, actual.chars);
    if (logs) EXPECT_LOGGED(label, &witness, logs);
    frl_text_free(&actual);
    ferrule_data_free(data);
    witness_close(&witness);
}

static inline void expect_refused(const char *path, const char *options, ferrule_status status,
                                  const char *says) {
    test_witness witness;
    witness_open(&witness);
    ferrule_data *data = NULL;
    EXPECT_ERROR(says,
                 ferrule_data_open(&data, witness.context, path, "%s", options ? options : ""),
                 status, says);
    EXPECT(!data, "%s: a data set was left", says);
    EXPECT(witness.largest < 1 << 20, "%s: %zu bytes were asked for", says, witness.largest);
    witness_close(&witness);
}

#endif
