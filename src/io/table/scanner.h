// Splits delimited text into records, and those into cells.
#ifndef FRL_IO_TABLE_SCANNER_H
#define FRL_IO_TABLE_SCANNER_H

#include "base/text.h"

// A place in text that frl_text_normalize has been over. A copy is a bookmark.
typedef struct {
    const char *at;
    int64_t line;
    char separator; // A space stands for any run of spaces and tabs.
} frl_scanner;

// Start one as `frl_record record = {.text.context = context}`, and use it for every record.
typedef struct {
    frl_scanner start;
    int64_t count;            // Of cells; 0 once the text is used up.
    int64_t filled;           // The cells that are not blank.
    int64_t extent;           // The cells up to the last that is not blank.
    int64_t comments;         // The lines of comment that were passed over to reach it.
    int64_t blanks;           // And the blank ones.
    bool is_open;             // It failed because the text ends within quotes.
    frl_scanner last_comment; // The words of the last of those.
    const char **cells;       // Then the place where another would start.
    int64_t capacity;
    frl_text text;
} frl_record;

// Reads the next record that is neither blank nor a comment. Too many cells are FERRULE_E_DATA.
ferrule_status frl_scan(frl_record *record, frl_scanner *scanner);

void frl_record_free(frl_record *record);

#endif
