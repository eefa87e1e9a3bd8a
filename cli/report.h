// Reading the library's reports, and writing their figures for people.
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "command.h"

// Frees a report and returns its JSON, which is NULL for a NULL report.
json_t *report_take(ferrule_report *report);

// A member of an object: NaN or "" if there is none of that type.
double number_in(const json_t *object, const char *name);
const char *text_in(const json_t *object, const char *name);

// Set a member to an integer or a real, or to null if `value` is not finite.
void set_count(json_t *object, const char *name, double value);
void set_number(json_t *object, const char *name, double value);

typedef struct {
    char chars[256];
} short_text;

// Appends what fits.
void append(short_text *text, const char *format, ...) FERRULE_FORMAT(2);

short_text count_text(double count);        // 1,234,567
short_text bytes_text(double size_bytes);   // 1.2 MiB
short_text duration_text(double seconds);   // 42 ms, 4.2 s, 3:07 or 1:03:07
short_text shape_text(const json_t *sizes); // [null, 28, 28]

// Prints the words of `text` from column `indent`, where the cursor is, and ends the line.
void print_wrapped(const char *text, int indent);

#endif
