#include "evaluation.h"

#include "table.h"

#include <math.h>

enum { PAGE_WIDTH = 100, MOST_LISTED = 30, MOST_IN_MATRIX = 20, MOST_CONFUSIONS = 10 };

static void print_metrics(const json_t *metrics) {
    double accuracy = number_in(metrics, "accuracy"), rmse = number_in(metrics, "rmse");
    printf("loss %.4g", number_in(metrics, "loss"));
    if (!isnan(accuracy)) printf(", accuracy %.2f%%", 100 * accuracy);
    if (!isnan(rmse)) printf(", RMSE %.4g", rmse);
    double baseline = number_in(metrics, "last_value_rmse");
    if (!isnan(baseline)) printf(" (repeating the last value: %.4g)", baseline);
    putchar('\n');
}

void print_evaluation(const char *label, const json_t *evaluation) {
    json_t *outputs = json_object_get(evaluation, "outputs"), *metrics = NULL;
    printf("%s %s examples: ", label, count_text(number_in(evaluation, "examples")).chars);
    if (json_object_size(outputs) < 2) {
        print_metrics(evaluation);
        return;
    }
    printf("loss %.4g\n", number_in(evaluation, "loss"));
    const char *name = NULL;
    json_object_foreach(outputs, name, metrics) {
        printf("  %s: ", name);
        print_metrics(metrics);
    }
}

// A table of these ends with {0}.
typedef struct {
    const char *name, *heading;
    int decimals; // As table_add_number takes them.
} figure;

static const figure decision_figures[] = {
    {"precision", "precision", 4},
    {"recall", "recall", 4},
    {"f1", "F1", 4},
    {"f_beta", "F-beta", 4},
    {"matthews", "Matthews", 4},
    {"roc_auc", "ROC area", 4},
    {"pr_auc", "PR area", 4},
    {0},
};

static const figure value_figures[] = {
    {"rmse", "RMSE", -4},
    {"mae", "MAE", -4},
    {"mse", "MSE", -4},
    {"relative_squared_error", "relative squared error", 4},
    {"r2", "R2", 4},
    {"pearson", "Pearson r", 4},
    {0},
};

static short_text entry_name(const json_t *entries, size_t index) {
    const char *name = json_string_value(json_object_get(json_array_get(entries, index), "name"));
    short_text number = {0};
    append(&number, "%zu", index);
    return name ? name_text(name) : number;
}

// The figures that `entry` has, or their headings.
static void add_row(table *cells, const char *name, const figure *figures, const json_t *entry,
                    bool is_heading) {
    table_start_row(cells);
    table_add(cells, "%s", name);
    for (const figure *each = figures; each->name; each++) {
        if (!json_object_get(entry, each->name)) continue;
        if (is_heading) {
            table_add(cells, "%s", each->heading);
        } else {
            table_add_number(cells, number_in(entry, each->name), each->decimals);
        }
    }
}

static size_t count_listed(const json_t *entries, bool lists_all) {
    return lists_all || json_array_size(entries) <= MOST_LISTED ? json_array_size(entries) : 0;
}

static void print_values(const json_t *output, bool lists_all) {
    const json_t *columns = json_object_get(output, "columns");
    table cells = {0};
    add_row(&cells, "column", value_figures, output, true);
    for (size_t i = 0; i < count_listed(columns, lists_all); i++)
        add_row(&cells, entry_name(columns, i).chars, value_figures, json_array_get(columns, i),
                false);
    if (json_array_size(columns) != 1) add_row(&cells, "all", value_figures, output, false);
    table_print(&cells);
}

static void print_decisions(const json_t *output, bool lists_all) {
    static const char *const averages[] = {"macro", "weighted", "micro"};
    bool has_classes = !json_object_get(output, "row_accuracy");
    const json_t *entries = json_object_get(output, has_classes ? "classes" : "columns");
    size_t listed = count_listed(entries, lists_all);
    table cells = {0};
    add_row(&cells, has_classes ? "class" : "output", decision_figures, output, true);
    if (listed) table_add(&cells, "support");
    for (size_t i = 0; i < listed; i++) {
        const json_t *entry = json_array_get(entries, i);
        add_row(&cells, entry_name(entries, i).chars, decision_figures, entry, false);
        table_add(&cells, "%s", count_text(number_in(entry, "support")).chars);
    }
    for (size_t i = 0; i < COUNT(averages); i++) {
        short_text name = {0};
        append(&name, "%s average", averages[i]);
        add_row(&cells, name.chars, decision_figures, json_object_get(output, averages[i]), false);
    }
    table_print(&cells);
}

static void print_overall(const json_t *output) {
    enum { OF_THE_TOP = 4 };
    static const figure figures[] = {
        {"top_accuracy", "accuracy", 4},
        {"top_recall", "recall", 4},
        {"top_precision", "precision", 4},
        {"ndcg", "NDCG", 4},
        {"row_accuracy", "rows wholly right", 4},
        {"matthews", "Matthews correlation", 4},
        {"g_measure", "G-measure", 4},
        {"average_precision", "average precision", 4},
        {"calibration_error", "calibration error", 4},
        {"brier", "Brier score", 4},
        {"thresholds", "thresholds of the curves", 0},
        {"unknown_rows", "rows of unknown classes", 0},
        {0},
    };
    table cells = {0};
    for (const figure *each = figures; each->name; each++) {
        if (!json_object_get(output, each->name)) continue;
        short_text top = {0};
        if (each - figures < OF_THE_TOP) append(&top, "top-%.0f ", number_in(output, "top"));
        table_start_row(&cells);
        table_add(&cells, "%s%s", top.chars, each->heading);
        table_add_number(&cells, number_in(output, each->name), each->decimals);
    }
    table_print(&cells);
}

static double number_at(const json_t *list, size_t index) {
    return json_number_value(json_array_get(list, index));
}

// Where the names would make it too wide, the columns are headed by the rows' numbers.
static void print_matrix(const json_t *confusion, const json_t *classes) {
    size_t count = json_array_size(confusion);
    int width = 0;
    for (size_t i = 0; i < count; i++) width += 2 + text_width(entry_name(classes, i).chars);
    bool is_numbered = width > PAGE_WIDTH * 2 / 3;
    table cells = {0};
    table_start_row(&cells);
    table_add(&cells, "true \\ predicted");
    for (size_t i = 0; i < count; i++)
        table_add(&cells, "%s", entry_name(is_numbered ? NULL : classes, i).chars);
    for (size_t row = 0; row < count; row++) {
        short_text name = {0};
        if (is_numbered) append(&name, "%2zu ", row);
        table_start_row(&cells);
        table_add(&cells, "%s%s", name.chars, entry_name(classes, row).chars);
        for (size_t i = 0; i < count; i++)
            table_add(&cells, "%.0f", number_at(json_array_get(confusion, row), i));
    }
    table_print(&cells);
}

static void print_commonest_errors(const json_t *confusion, const json_t *classes) {
    size_t count = json_array_size(confusion), found = 0;
    struct {
        size_t truth, chosen;
        double rows;
    } errors[MOST_CONFUSIONS + 1] = {0};
    for (size_t i = 0; i < count * count; i++) {
        double rows = number_at(json_array_get(confusion, i / count), i % count);
        if (rows == 0 || i / count == i % count) continue;
        size_t place = found;
        for (; place > 0 && rows > errors[place - 1].rows; place--)
            errors[place] = errors[place - 1];
        errors[place].truth = i / count;
        errors[place].chosen = i % count;
        errors[place].rows = rows;
        found += found < MOST_CONFUSIONS;
    }
    table cells = {0};
    table_start_row(&cells);
    table_add(&cells, "commonest errors");
    table_add(&cells, "rows");
    for (size_t i = 0; i < found; i++) {
        table_start_row(&cells);
        table_add(&cells, "%s taken for %s", entry_name(classes, errors[i].truth).chars,
                  entry_name(classes, errors[i].chosen).chars);
        table_add(&cells, "%s", count_text(errors[i].rows).chars);
    }
    table_print(&cells);
}

static void print_reliability(const json_t *calibration) {
    static const char *const headings[] = {"probability", "predicted", "observed", "count"};
    const json_t *counts = json_object_get(calibration, "count");
    double bins = (double)json_array_size(counts);
    table cells = {0};
    table_start_row(&cells);
    for (size_t i = 0; i < COUNT(headings); i++) table_add(&cells, "%s", headings[i]);
    for (size_t i = 0; i < json_array_size(counts); i++) {
        if (number_at(counts, i) == 0) continue;
        table_start_row(&cells);
        table_add(&cells, "%.3g to %.3g", (double)i / bins, (double)(i + 1) / bins);
        table_add_number(&cells, number_at(json_object_get(calibration, "probability"), i), 4);
        table_add_number(&cells, number_at(json_object_get(calibration, "frequency"), i), 4);
        table_add(&cells, "%s", count_text(number_at(counts, i)).chars);
    }
    table_print(&cells);
}

static void print_tables(const json_t *output, bool lists_all) {
    const json_t *confusion = json_object_get(output, "confusion");
    const json_t *calibration = json_object_get(output, "calibration");
    if (json_object_get(output, "rmse")) print_values(output, lists_all);
    if (!json_object_get(output, "accuracy")) return;
    print_decisions(output, lists_all);
    print_overall(output);
    if (confusion)
        (json_array_size(confusion) <= MOST_IN_MATRIX ? print_matrix : print_commonest_errors)(
            confusion, json_object_get(output, "classes"));
    if (calibration) print_reliability(calibration);
}

void print_evaluation_tables(const json_t *evaluation, bool lists_all) {
    json_t *outputs = json_object_get(evaluation, "outputs"), *output = NULL;
    const char *name = NULL;
    json_object_foreach(outputs, name, output) {
        if (json_object_size(outputs) > 1 && json_object_get(output, "rows"))
            printf("\n== %s\n", name);
        print_tables(output, lists_all);
    }
}
