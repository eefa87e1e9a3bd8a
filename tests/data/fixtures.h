// Small tables, written as text.
#ifndef TESTS_DATA_FIXTURES_H
#define TESTS_DATA_FIXTURES_H

#include "support/witness.h"

#include "base/number.h"

// Makes a table of "a,b/1,2/3,4", whose first row has the names, or is empty for none. Free it even
// if this fails.
static inline ferrule_status make_table(ferrule_data **out, ferrule_context *context,
                                        const char *text, const char *options) {
    char copy[2048];
    const char *cells[16];
    ferrule_status status = FERRULE_OK;
    frl_format(copy, sizeof copy, "%s/", text);
    *out = NULL;
    bool named = *text != '/';
    for (char *at = copy + !named; *at && !status;) {
        size_t count = 0;
        for (char end = ','; end == ','; *at++ = '\0') {
            cells[count++] = at;
            at += strcspn(at, ",/");
            end = *at;
        }
        bool is_header = !*out && named;
        if (!*out)
            status = ferrule_data_new_table(out, context, named ? cells : NULL, count, "%s",
                                            options ? options : "");
        if (!status && !is_header) status = ferrule_data_add_record(*out, cells);
    }
    return status;
}

#endif
