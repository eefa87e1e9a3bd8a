#include "base/size.h"

#include <math.h>
#include <string.h>

// The bytes in a unit, or 0 if it is not one.
static double unit_bytes(const char *unit) {
    static const char prefixes[] = "kmgt";
    char lower[4] = "";
    if (strlen(unit) >= sizeof lower) return 0;
    for (size_t i = 0; unit[i]; i++) lower[i] = (char)(unit[i] | 0x20);
    if (!*lower || strcmp(lower, "b") == 0) return 1;
    const char *prefix = strchr(prefixes, *lower);
    bool is_decimal = strcmp(lower + 1, "b") == 0;
    if (!prefix || (lower[1] && !is_decimal && strcmp(lower + 1, "ib") != 0)) return 0;
    return pow(is_decimal ? 1000 : 1024, (double)(prefix - prefixes + 1));
}

static bool parse_size(void *member, const frl_field *field, const char *text) {
    (void)field;
    char digits[64];
    double number = 0;
    size_t length = strspn(text, "0123456789.eE+");
    if (frl_format(digits, sizeof digits, "%.*s", (int)length, text) >= sizeof digits) return false;
    double unit = unit_bytes(text + length + (text[length] == ' '));
    if (unit == 0 || !frl_parse_real(&number, digits) || number * unit > 0x1p53) return false;
    *(int64_t *)member = (int64_t)(number * unit);
    return number == 0 || number * unit >= 1; // Part of a byte must not read as 0.
}

static void write_size(frl_text *out, const void *member, const frl_field *field) {
    (void)field;
    frl_text_format(out, "%lld", (long long)*(const int64_t *)member);
}

static void describe_size(frl_text *out, const frl_field *field) {
    (void)field;
    frl_text_append(out, "a size in bytes, such as 200M or 1.5GiB");
}

const frl_field_type frl_type_size = {parse_size, write_size, describe_size};

frl_number_text frl_size_text(int64_t size_bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)size_bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < FRL_COUNT(units); unit++) size /= 1024;
    double steps = size < 10 ? 100 : 10;
    frl_number_text text;
    frl_format(text.chars, sizeof text.chars, "%.10g%s", ceil(size * steps) / steps, units[unit]);
    return text;
}
