#include "io/report/history.h"

#include "base/number.h"

void frl_history_free(frl_history *history) {
    frl_release(history->context, history->curves);
}

const frl_curve *frl_history_find(const frl_history *history, const char *group, const char *name) {
    for (int64_t i = 0; i < history->count; i++) {
        const frl_curve *curve = &history->curves[(history->next + i) % history->count];
        if (strcmp(curve->name, name) == 0 && strcmp(curve->group, group) == 0) return curve;
    }
    return NULL;
}

static frl_curve *find_or_start(frl_history *history, const char *group, const char *name) {
    frl_curve *curve = (frl_curve *)frl_history_find(history, group, name);
    if (!curve && !history->status)
        history->status = frl_reserve(history->context, &history->curves, &history->capacity,
                                      history->count + 1, sizeof *curve);
    if (history->status) return NULL;
    if (!curve) {
        curve = &history->curves[history->count++];
        *curve = (frl_curve){.span = 1, .filled = 1};
        frl_format(curve->group, sizeof curve->group, "%s", group);
        frl_format(curve->name, sizeof curve->name, "%s", name);
    }
    history->next = curve - history->curves + 1;
    return curve;
}

static void halve(frl_curve *curve) {
    curve->count /= 2;
    for (int64_t i = 0; i < curve->count; i++) {
        const frl_point *pair = &curve->points[2 * i];
        curve->points[i] =
            (frl_point){(pair[0].step + pair[1].step) / 2, pair[0].value / 2 + pair[1].value / 2};
    }
    curve->filled = curve->span *= 2;
}

void frl_history_add(frl_history *history, const char *group, const char *name, frl_point point) {
    frl_curve *curve = isnan(point.value) ? NULL : find_or_start(history, group, name);
    if (!curve) return;
    curve->latest = point.value;
    if (curve->filled == curve->span) {
        if (curve->count == FRL_MOST_POINTS) halve(curve);
        curve->points[curve->count++] = point;
        curve->filled = 0;
    }
    frl_point *last = &curve->points[curve->count - 1];
    curve->filled++;
    last->step += (point.step - last->step) / (double)curve->filled;
    last->value += (point.value - last->value) / (double)curve->filled;
}

json_t *frl_history_to_json(const frl_history *history) {
    json_t *list = json_array();
    for (int64_t i = 0; i < history->count; i++) {
        const frl_curve *curve = &history->curves[i];
        json_t *steps = json_array(), *values = json_array();
        for (const frl_point *at = curve->points; at < curve->points + curve->count; at++) {
            frl_json_append(&steps, json_integer(llround(at->step)));
            frl_json_append(&values, frl_json_number(at->value));
        }
        frl_json_append(&list, json_pack("{ss ss sI sI so so so}", "group", curve->group, "name",
                                         curve->name, "span", (json_int_t)curve->span, "filled",
                                         (json_int_t)curve->filled, "latest",
                                         frl_json_number(curve->latest), "steps", steps, "values",
                                         values));
    }
    return list;
}

static void restore_curve(frl_history *history, const json_t *saved, int64_t step) {
    const char *group = frl_member_text(saved, "group"), *name = frl_member_text(saved, "name");
    const json_t *steps = json_object_get(saved, "steps"),
                 *values = json_object_get(saved, "values");
    size_t count = 0;
    for (; count < json_array_size(steps) && count < FRL_MOST_POINTS; count++) {
        frl_point point = {json_number_value(json_array_get(steps, count)),
                           json_number_value(json_array_get(values, count))};
        if (!(point.step >= 0 && point.step <= (double)step)) break;
        frl_history_add(history, group, name, point);
    }
    frl_curve *curve = (frl_curve *)frl_history_find(history, group, name);
    if (!curve) return;
    curve->filled = curve->span =
        frl_clamp(json_integer_value(json_object_get(saved, "span")), 1, step);
    if (count == json_array_size(steps))
        curve->filled =
            frl_clamp(json_integer_value(json_object_get(saved, "filled")), 1, curve->span);
}

void frl_history_restore(frl_history *history, const json_t *curves, int64_t step) {
    for (size_t i = 0; i < json_array_size(curves); i++)
        restore_curve(history, json_array_get(curves, i), step);
}
