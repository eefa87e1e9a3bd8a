// Option text, field tables, suggestions, and their bridge to JSON.
#include "support/dice.h"
#include "support/support.h"

#include "base/json.h"
#include "base/suggest.h"

#include <math.h>
#include <string.h>

typedef enum { RED, GREEN } colour;

typedef struct {
    int64_t units, limit;
    double rate, scale;
    bool bias;
    colour tint;
    char name[16];
} config;

static const frl_choice colours[] = {{"red", RED}, {"green", GREEN}, {"lime", GREEN}, {0}};

static const frl_field fields[] = {
    {FRL_FIELD(config, units), FRL_POSITIVE, NULL, "Required."},
    {FRL_FIELD(config, limit), FRL_INTEGER(1, 9), FRL_AUTO, "May be left open."},
    {FRL_FIELD(config, rate), FRL_FRACTION, "0.5", "Below 1."},
    {FRL_FIELD(config, scale), FRL_REAL(0, 2), FRL_AUTO, "May be left open."},
    {FRL_FIELD(config, bias), FRL_BOOLEAN, "true", "Yes or no."},
    {FRL_FIELD(config, tint), FRL_CHOICE(colours), "red", "A choice."},
    {FRL_FIELD(config, name), FRL_TEXT, "", "Short text."},
    {0},
};

static ferrule_status read_config(config *out, const char *format, ...) FERRULE_FORMAT(2);
static ferrule_status read_config(config *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    ferrule_status status =
        frl_settings_vread(NULL, &(frl_settings){fields, out}, 1, format, arguments);
    va_end(arguments);
    return status;
}

TEST(options_fill_a_struct_over_its_defaults) {
    config got;
    EXPECT_OK(read_config(&got, " units = 3 ,, units=1e2, tint=lime"));
    assert_true(got.units == 100 && got.limit == 0 && got.rate == 0.5 && isnan(got.scale));
    assert_true(got.bias && got.tint == GREEN && !got.name[0]);
    EXPECT_OK(read_config(&got, "units=%zu, limit=%lld, rate=%.1f, bias=%d, name=%s", (size_t)7,
                          9LL, 1 / 3.0, 0, "a, units=\"9\\"));
    assert_true(got.units == 7 && got.limit == 9 && got.rate == 1 / 3.0 && !got.bias);
    assert_string_equal(got.name, "a, units=\"9\\");
    EXPECT_OK(read_config(&got, "%s, name=[1, 2]%%", "units=4"));
    assert_string_equal(got.name, "[1, 2]%");
}

TEST(a_bad_option_is_refused_with_its_fix) {
    static const struct {
        const char *options, *says;
    } cases[] = {
        {"", "'units' is missing; give a whole number, at least 1"},
        {"unit=1", "unknown option 'unit'; did you mean 'units'?"},
        {"zzz=1", "choose from units, limit, rate"},
        {"units=0", "at least 1, but is '0'"},
        {"units=1.5", "a whole number"},
        {"units=1e30", "which is too large"},
        {"units=auto", "but is 'auto'"},
        {"units=1, limit=10", "at most 9"},
        {"units=1, rate=1", "and below 1"},
        {"units=1, rate=nan", "but is 'nan'"},
        {"units=1, rate=0,5", "cannot read the option '5'"},
        {"units=1, bias=maybe", "true or false"},
        {"units=1, tint=gren", "one of red, green, but is 'gren'; did you mean 'green'?"},
        {"units=1, name=sixteen_letters_", "under 16 bytes"},
        {"units=1, name=\"open", "close its quotes"},
        {"units=1, name=[1, 2", "close its quotes and brackets"},
        {"units", "write name=value"},
    };
    config got;
    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT_ERROR(cases[i].options, read_config(&got, "%s", cases[i].options), FERRULE_E_OPTION,
                     cases[i].says);
    EXPECT_ERROR("%x", read_config(&got, "units=%x", 1U), FERRULE_E_OPTION, "not supported");
}

static config random_config(test_dice *dice) {
    static const char letters[] = "a1 ,=[]\"\\%\t";
    config made = {
        roll(dice, 1, FRL_LARGEST_SIZE), roll(dice, 0, 9), frl_random_uniform(dice->key, 99),
        one_in(dice, 2) ? NAN : 2,       one_in(dice, 2),  (colour)roll(dice, 0, 1)};
    for (int64_t i = roll(dice, 0, 6); i > 0; i--)
        made.name[i - 1] = letters[roll(dice, 0, sizeof letters - 2)];
    return made;
}

static void expect_reads_back(const config *made, const frl_text *text) {
    config got;
    EXPECT(!read_config(&got, "%s", text->chars), "%s: %s", text->chars, ferrule_last_error());
    EXPECT(got.units == made->units && got.limit == made->limit && got.rate == made->rate &&
               !isnan(got.scale) == !isnan(made->scale) && got.bias == made->bias &&
               got.tint == made->tint && strcmp(got.name, made->name) == 0,
           "'%s' came back changed from %s", made->name, text->chars);
}

TEST(a_struct_survives_option_text_and_json) {
    for (uint64_t seed = 0; seed < 2000; seed++) {
        config made = random_config(&(test_dice){seed});
        frl_text text = {0}, saved = {0};
        frl_settings_write(&text, fields, &made);
        expect_reads_back(&made, &text);
        json_t *object = json_object();
        frl_json_set_fields(&object, fields, &made);
        EXPECT_OK(frl_json_write(&saved, object));
        EXPECT_OK(frl_json_parse(&object, saved.chars, (size_t)saved.length));
        frl_text_clear(&text);
        EXPECT_OK(frl_json_to_option(&text, "config", object));
        expect_reads_back(&made, &text);
        json_decref(object);
        frl_text_free(&text);
        frl_text_free(&saved);
    }
}

TEST(json_becomes_option_text) {
    static const char text[] =
        "\xEF\xBB\xBF{\"type\": \"sgd\", \"pad\": [[0, 1], [2.5, true]], \"gone\": null}";
    json_t *object = NULL;
    frl_text options = {0};
    EXPECT_OK(frl_json_parse(&object, text, sizeof text - 1));
    EXPECT_OK(frl_json_to_option(&options, "optimizer", object));
    assert_string_equal(options.chars, "optimizer=sgd, pad=[[0, 1], [2.5, true]]");
    EXPECT_ERROR("name", frl_json_to_option(&options, "a=1, b", object), FERRULE_E_OPTION,
                 "unknown option");
    json_decref(object);
    frl_text_free(&options);
    EXPECT_ERROR("syntax", frl_json_parse(&object, "{\n\"a\": }", 8), FERRULE_E_FORMAT,
                 "line 2, column 6");
    EXPECT_ERROR("twice", frl_json_parse(&object, "{\"a\":1,\"a\":2}", 13), FERRULE_E_FORMAT,
                 "duplicate");
    EXPECT_ERROR("list", frl_json_parse(&object, "[1]", 3), FERRULE_E_FORMAT, "must be an object");
}

TEST(a_report_gives_its_numbers_and_valid_json) {
    json_t *object = json_object();
    ferrule_report *report = NULL;
    frl_json_set(&object, "loss", frl_json_number(0.25));
    frl_json_set(&object, "rmse", frl_json_number(INFINITY));
    EXPECT_OK(frl_report_new(&report, NULL, object));
    assert_string_equal(ferrule_report_json(report), "{\"loss\":0.25,\"rmse\":null}");
    assert_true(ferrule_report_number(report, "loss") == 0.25);
    assert_true(isnan(ferrule_report_number(report, "rmse")));
    ferrule_report_free(report);
    object = json_object();
    frl_json_set(&object, "lost", NULL);
    EXPECT_ERROR("lost", frl_report_new(&report, NULL, object), FERRULE_E_MEMORY, "out of memory");
}

TEST(a_suggestion_is_the_nearest_name_or_else_the_list) {
    static const char *const names[] = {"epochs", "learning_rate", "batch", "patch"};
    static const char *const cases[][2] = {
        {"epoch", "did you mean 'epochs'?"},
        {"PATCH", "did you mean 'patch'?"},
        {"batch_size", "did you mean 'batch'?"},
        {"learningrate", "did you mean 'learning_rate'?"},
        {"momentum", "choose from epochs, learning_rate, batch, patch"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        frl_suggestion suggestion = {.given = cases[i][0]};
        for (size_t j = 0; j < COUNT(names); j++) frl_suggestion_offer(&suggestion, names[j]);
        assert_string_equal(frl_suggestion_hint(&suggestion), cases[i][1]);
    }
    frl_suggestion many = {.given = "x"};
    assert_string_equal(frl_suggestion_hint(&many), "there are none");
    for (int i = 0; i < 100; i++) frl_suggestion_offer(&many, "epochs");
    assert_non_null(strstr(frl_suggestion_hint(&many), "epochs, ..."));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_fill_a_struct_over_its_defaults),
        cmocka_unit_test(a_bad_option_is_refused_with_its_fix),
        cmocka_unit_test(a_struct_survives_option_text_and_json),
        cmocka_unit_test(json_becomes_option_text),
        cmocka_unit_test(a_report_gives_its_numbers_and_valid_json),
        cmocka_unit_test(a_suggestion_is_the_nearest_name_or_else_the_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
