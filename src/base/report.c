#include "base/json.h"

#include "base/number.h"

#include <math.h>
#include <string.h>

typedef struct {
    char name[FRL_NAME_SIZE];
    double value;
} named_number;

struct ferrule_report {
    frl_text json;
    size_t count;
    named_number numbers[];
};

ferrule_status frl_report_new(ferrule_report **out, const ferrule_context *context,
                              json_t *object) {
    ferrule_report *report =
        frl_allocate(context, 1, sizeof *report + json_object_size(object) * sizeof(named_number));
    if (!report) {
        json_decref(object);
        return FERRULE_E_MEMORY;
    }
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach(object, name, member) {
        if (!json_is_number(member)) continue;
        named_number *number = &report->numbers[report->count++];
        frl_format(number->name, sizeof number->name, "%s", name);
        number->value = json_number_value(member);
    }
    report->json.context = context;
    ferrule_status status = frl_json_write(&report->json, object);
    if (status) {
        ferrule_report_free(report);
        return status;
    }
    *out = report;
    return FERRULE_OK;
}

double ferrule_report_number(const ferrule_report *report, const char *name) {
    for (size_t i = 0; report && name && i < report->count; i++)
        if (strcmp(report->numbers[i].name, name) == 0) return report->numbers[i].value;
    return NAN;
}

const char *ferrule_report_json(const ferrule_report *report) {
    return report ? frl_text_string(&report->json) : "{}";
}

void ferrule_report_free(ferrule_report *report) {
    if (!report) return;
    frl_text_free(&report->json);
    frl_release(report->json.context, report);
}
