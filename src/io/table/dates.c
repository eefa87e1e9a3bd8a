#include "io/table/dates.h"

#include "base/number.h"
#include "base/unicode.h"
#include "data/date.h"

#include <string.h>

const frl_choice frl_date_orders[] = {{FRL_AUTO, 0},
                                      {"day_first", FRL_DAY_FIRST},
                                      {"month_first", FRL_MONTH_FIRST},
                                      {"year_first", FRL_YEAR_FIRST},
                                      {0}};

// A number or, with no digits, the name of a month.
typedef struct {
    int value, digits;
} part;

typedef struct {
    part parts[3];
    int count; // 3, or 0 for a time alone.
    char separator;
    int hour, minute, second; // The hour is -1 if there is no time.
    const char *fraction;     // Of the second, with its point.
    int fraction_length;
} spelling;

static size_t count_letters(const char *at) {
    size_t length = 0;
    while (frl_ascii_lower(at[length]) >= 'a' && frl_ascii_lower(at[length]) <= 'z') length++;
    return length;
}

// The number, from 1, of the name that these letters begin; or 0.
static int find_name(const char *at, size_t length, const char *const *names) {
    for (int i = 0; names[i] && length >= 3; i++)
        if (length <= strlen(names[i]) && frl_loosely_equal(at, length, names[i], length))
            return i + 1;
    return 0;
}

static bool take_number(part *out, const char **at) {
    for (*out = (part){0}; frl_ascii_is_digit(**at) && out->digits < 5; out->digits++)
        out->value = 10 * out->value + (*(*at)++ - '0');
    return out->digits == 1 || out->digits == 2 || out->digits == 4;
}

static bool take_part(part *out, const char **at) {
    static const char *const months[] = {"january",  "february", "march",  "april",     "may",
                                         "june",     "july",     "august", "september", "october",
                                         "november", "december", NULL};
    size_t letters = count_letters(*at);
    if (!letters) return take_number(out, at);
    *out = (part){find_name(*at, letters, months)};
    *at += letters;
    return out->value > 0;
}

static bool take_time(spelling *out, const char *at) {
    part hour, minute, second = {0, 2};
    if (!take_number(&hour, &at) || (*at != ':' && (*at != '.' || !out->count))) return false;
    const char separator = *at++;
    if (!take_number(&minute, &at)) return false;
    if (*at == separator && (at++, !take_number(&second, &at))) return false;
    out->fraction = at;
    if (*at == '.') at += 1 + strspn(at + 1, "0123456789");
    out->fraction_length = (int)frl_min(at - out->fraction, 10);
    at += *at == ' ';
    bool is_late = frl_loosely_equal(at, strlen(at), "pm", 2);
    bool by_halves = is_late || frl_loosely_equal(at, strlen(at), "am", 2);
    out->hour = by_halves ? hour.value % 12 + 12 * is_late : hour.value;
    out->minute = minute.value;
    out->second = second.value;
    bool has_zone = (*at == '+' || *at == '-') && !at[1 + strspn(at + 1, "0123456789:")];
    return minute.digits == 2 && second.digits == 2 && minute.value < 60 && second.value <= 60 &&
           hour.value <= (by_halves ? 12 : 23) &&
           (by_halves || !*at || has_zone || !strcmp(at, "Z") || !strcmp(at, "UTC") ||
            !strcmp(at, "GMT"));
}

static bool take_day(spelling *out, const char **at) {
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday",    NULL};
    size_t letters = count_letters(*at);
    if (find_name(*at, letters, weekdays)) *at += letters + strspn(*at + letters, ", ");
    bool has_name = false, is_regular = true;
    for (out->count = 0; out->count < 3; out->count++) {
        if (out->count) {
            size_t length = strspn(*at, "-/., ");
            if (length == 0 || length > 2) return false;
            is_regular &=
                length == 1 && !strchr(", ", **at) && (out->count == 1 || **at == out->separator);
            out->separator = **at;
            *at += length;
        }
        if (!take_part(&out->parts[out->count], at)) return false;
        has_name |= !out->parts[out->count].digits;
    }
    return has_name || is_regular;
}

// `room` gets the cell's text, which the spelling points into.
static bool spell_out(spelling *out, frl_respelling *room, const frl_cell *cell) {
    if (cell->kind != FRL_CELL_TEXT || cell->length < 4 || cell->length >= sizeof room->chars ||
        !(frl_ascii_is_digit(cell->text[cell->length - 1]) ||
          frl_ascii_is_digit(cell->text[cell->length - 4])))
        return false;
    const char *at = memcpy(room->chars, cell->text, cell->length);
    room->chars[cell->length] = '\0';
    *out = (spelling){.hour = -1};
    if (at[strspn(at, "0123456789")] == ':') return take_time(out, at);
    return take_day(out, &at) &&
           (!*at || (strchr("T ,", *at) && take_time(out, at + 1 + strspn(at + 1, " "))));
}

// A year of four digits, or a month's name, may leave only one order, whatever was asked for.
static frl_date_order evident_order(const spelling *date) {
    if (date->count == 0) return FRL_HOUR_FIRST;
    if (date->parts[0].digits == 4) return FRL_YEAR_FIRST;
    return !date->parts[0].digits ? FRL_MONTH_FIRST : !date->parts[1].digits ? FRL_DAY_FIRST : 0;
}

typedef struct {
    int year, month, day; // The year is 0 for a time alone.
} calendar_day;

static bool read_in_order(calendar_day *out, spelling *date, frl_date_order order) {
    const part *parts = date->parts;
    *out = (calendar_day){0};
    if (date->count == 0) return true;
    // Without this, versions such as 1.2.10 and sections such as 3-1-12 would be dates.
    bool is_padded = parts[0].digits == 2 && parts[1].digits == 2 && parts[2].digits == 2;
    if (order == FRL_HOUR_FIRST) {
        if (!is_padded || date->separator != '.' || date->hour >= 0) return false;
        *date = (spelling){.hour = parts[0].value,
                           .minute = parts[1].value,
                           .second = parts[2].value,
                           .fraction = ""};
        return date->hour < 24 && date->minute < 60 && date->second < 60;
    }
    part year = parts[order == FRL_YEAR_FIRST ? 0 : 2], month = parts[order != FRL_MONTH_FIRST];
    part day = parts[order == FRL_YEAR_FIRST ? 2 : order == FRL_MONTH_FIRST];
    if (year.digits < 2 || !day.digits ||
        (year.digits == 2 && month.digits && date->separator != '/' && !is_padded))
        return false;
    // As POSIX has it, 69 is 1969 and 68 is 2068.
    *out = (calendar_day){year.value + (year.digits == 4  ? 0
                                        : year.value < 69 ? 2000
                                                          : 1900),
                          month.value, day.value};
    int64_t days = 0;
    return frl_days_since_1970(&days, out->year, out->month, out->day);
}

unsigned frl_date_readings(const frl_cell *cell) {
    frl_respelling room;
    spelling date;
    if (!spell_out(&date, &room, cell)) return 0;
    calendar_day day;
    if (evident_order(&date))
        return read_in_order(&day, &date, evident_order(&date)) ? FRL_ANY_ORDER : 0;
    unsigned readings = 0;
    for (unsigned order = 1; order < FRL_ANY_ORDER; order *= 2) {
        spelling copy = date;
        if (read_in_order(&day, &copy, order)) readings |= order;
    }
    return readings;
}

bool frl_date_respell(frl_respelling *out, const frl_cell *cell, frl_date_order order) {
    frl_respelling room;
    spelling date;
    calendar_day day;
    if (!spell_out(&date, &room, cell) ||
        !read_in_order(&day, &date, evident_order(&date) ? evident_order(&date) : order))
        return false;
    size_t length = 0;
    if (day.year)
        length = frl_format(out->chars, sizeof out->chars, "%04d-%02d-%02d%s", day.year, day.month,
                            day.day, date.hour < 0 ? "" : " ");
    if (date.hour >= 0)
        frl_format(out->chars + length, sizeof out->chars - length, "%02d:%02d:%02d%.*s", date.hour,
                   date.minute, date.second, date.fraction_length, date.fraction);
    return true;
}
