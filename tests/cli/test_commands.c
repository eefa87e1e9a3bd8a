// The commands other than train, and the example programs.
#include "cli/tables.h"

#include <math.h>
#include <stdlib.h>

static int train_models(void **state) {
    return write_files(state) ||
           shell("ferrule train small.json --data parcels.csv --ignore price --out sizes\n"
                 "ferrule train small.json --data parcels.csv --target price --ignore size "
                 "--out prices")
               .status;
}

TEST(eval_agrees_with_the_predictions) {
    outcome done = shell_ok("ferrule predict prices --data parcels.csv | paste -d, parcels.csv - |"
                            "awk -F, 'NR > 1 { sum += ($3 - $5) ^ 2 } END { print sum }'");
    double rmse = sqrt(strtod(done.out, NULL) / ROWS);
    done = shell_ok("ferrule eval prices --data parcels.csv --batch 7 --json");
    EXPECT_NEAR("rmse", result_number(done, "rmse"), rmse, 1e-4);
    EXPECT_NEAR("examples", result_number(done, "examples"), ROWS, 0);
    EXPECT(rmse < 4 && result_number(done, "loss") > 0, "not learnt: %s", done.out);

    done = shell_ok("sed '2,21s/[a-z]*$/large/' parcels.csv > spoilt.csv\n" // 6 of them were.
                    "ferrule eval sizes --data spoilt.csv");
    EXPECT_CONTAINS(done.out, "evaluated 200 examples: loss ");
    EXPECT_CONTAINS(done.out, ", accuracy 93.00%\n");
}

TEST(predict_takes_raw_rows_by_column_name) {
    outcome done = shell_ok("printf 'zone,id,weight\\nfar,7,22\\nnear,8,1\\n,9,12.5\\n' > new.csv\n"
                            "ferrule predict sizes --data new.csv > printed; cut -d, -f1 printed");
    assert_string_equal(done.out, "size\nlarge\nsmall\nmedium\n");
    done =
        shell_ok("ferrule predict sizes --data new.csv --out out.csv --json; cmp out.csv printed");
    EXPECT_NEAR("examples", result_number(done, "examples"), 3, 0);
    done = shell_ok("ferrule predict sizes --data new.csv --out out.npz; head -c 2 out.npz");
    assert_string_equal(done.out, "saved out.npz, with predictions for 3 examples\nPK");
}

TEST(table_flags_reach_the_reader) {
    outcome done =
        shell_ok("printf '1,5;2;7;a\\n2,5;3;8;b\\n3,5;4;9;a\\n4,5;2;6;b\\n' > odd.csv\n"
                 "ferrule summary small.json --data odd.csv --separator semicolon --decimal comma "
                 "--header no --categorical 2 --ignore 3 --json");
    EXPECT_CONTAINS(done.out, "\"shape\":[4]"); // A number, and three categories.
    done =
        shell_ok("ferrule summary small.json --data parcels.csv --ignore zone --ignore 3 --json");
    EXPECT_CONTAINS(done.out, "\"columns\":[\"weight\"]");
}

TEST(a_description_warns_that_it_is_untrained) {
    static const float x[] = {1, 2, 3, 4};
    FILE *file = fopen(temporary_path("x.npy").chars, "wb");
    EXPECT(file, "cannot write x.npy");
    fprintf(file, "\x93NUMPY\x01%c\x76%c%-117s\n", 0, 0,
            "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 4), }");
    EXPECT(fwrite(x, sizeof x, 1, file) == 1 && fclose(file) == 0, "cannot write x.npy");
    outcome done = shell_ok("ferrule predict fixed.json --data x.npy");
    EXPECT_CONTAINS(done.err, "warning: MODEL is a description");
    assert_string_equal(shell_ok("ferrule eval sizes --data parcels.csv").err, "");
}

TEST(summary_shows_shapes_parameters_memory_and_kernels) {
    outcome done =
        shell_ok("ferrule summary fixed.json --batch 1000 --backend reference | tr -s ' '");
    EXPECT_CONTAINS(done.out, "\nx input [4]\nhidden dense [8] 40 31.2 KiB matmul");
    EXPECT_CONTAINS(done.out, " (reference)\n");
    EXPECT_CONTAINS(done.out,
                    "\n67 trainable parameters in float32\nmemory for a batch of 1,000: ");
    done = shell_ok("ferrule summary fixed.json --json");
    double predict_bytes = result_number(done, "predict_bytes");
    EXPECT_NEAR("parameters", result_number(done, "parameters"), 67, 0);
    EXPECT(result_number(done, "train_bytes") > predict_bytes, "%s", done.out);
    EXPECT(json_array_size(json_object_get(done.results, "layers")) == 2, "%s", done.out);
    done = shell_ok("ferrule summary fixed.json --batch 1000 --json");
    EXPECT(result_number(done, "predict_bytes") > predict_bytes, "%s", done.out);
}

TEST(a_memory_limit_is_kept_or_refused_with_one_that_works) {
    const char *train = "ferrule train small.json --data parcels.csv --ignore price --epochs 1";
    outcome done = shell("%s --memory-limit 1K --out tight", train);
    assert_int_equal(done.status, 1);
    char least[32] = "";
    assert_int_equal(sscanf(strstr(done.err, "at least"), "at least %31[^,]", least), 1);
    done =
        shell_ok("test ! -e tight && %s --holdout 0.2 --memory-limit %s --out tight", train, least);
    EXPECT_CONTAINS(done.out, "tested on");
    done = shell_ok("ferrule summary fixed.json --batch 9000 --memory-limit 0.5M --json");
    EXPECT_CONTAINS(done.err, "note: to fit in 512KiB, each batch of 9000 is split");
    assert_true(result_number(done, "train_bytes") <= 1 << 19 &&
                result_number(done, "slice") < 9000);
    done = shell_ok("ferrule bench fixed.json --batch 9000 --memory-limit 0.5M --seconds 0");
    EXPECT_CONTAINS(done.err, "is split");
    done = shell("ferrule summary fixed.json --memory-limit lots");
    assert_int_equal(done.status, 2);
    EXPECT_CONTAINS(done.err, "such as 200M");
    assert_int_equal(shell("ferrule bench fixed.json --infer --memory-limit 1G").status, 2);
}

TEST(gradcheck_passes_or_fails_by_its_tolerance) {
    outcome done = shell_ok("ferrule gradcheck fixed.json --samples 3 --json");
    EXPECT_NEAR("error", result_number(done, "max_relative_error"), 0, 1e-6);
    EXPECT_NEAR("an input and four tensors", result_number(done, "checked"), 15, 0);
    done = shell("ferrule gradcheck small.json --data parcels.csv --tolerance 0");
    EXPECT(done.status == 1, "status %d", done.status);
    EXPECT_CONTAINS(done.out, "hidden.weight");
    EXPECT_CONTAINS(done.err, "more than the tolerance");
}

TEST(a_batch_that_does_not_suit_a_layer_is_blamed_on_that_layer) {
    static const char rows[] =
        "{\"inputs\": {\"x\": [5]}, \"layers\": ["
        "{\"type\": \"resize_rows\", \"size\": 12}, "
        "{\"type\": \"output\", \"units\": 2, \"loss\": \"squared_error\"}]}";
    temporary_file("rows.json", rows, strlen(rows));
    outcome done = shell("ferrule summary rows.json --batch 7");
    EXPECT_CONTAINS(done.err, "layer 'resize_rows_1' (resize_rows): cannot reshape [7, 5]");
    shell_ok("ferrule summary rows.json --batch 12");
}

TEST(sequence_models_need_no_data_to_be_checked_summarized_or_timed) {
    static const char *const descriptions[] = {
        "{'inputs': {'x': [null]}, 'layers': ["
        "{'type': 'embedding', 'vocabulary': 2, 'units': 4, 'mask_zero': true},"
        "{'type': 'position_embedding', 'length': 10}, {'type': 'attention', 'heads': 2},"
        "{'type': 'output', 'units': 5, 'loss': 'cross_entropy'}]}",
        "{'layout': 'channels_first', 'inputs': {'x': [2, null]}, 'layers': ["
        "{'type': 'conv1d', 'filters': 3, 'kernel': 40, 'stride': 2},"
        "{'type': 'gru', 'units': 2, 'return_sequences': true},"
        "{'type': 'output', 'units': 5, 'loss': 'cross_entropy'}]}",
    };
    static const int fitting[] = {10, 64}, given[] = {7, 90}, refused[] = {11, 39};
    for (size_t i = 0; i < COUNT(descriptions); i++) {
        temporary_file("quoted", descriptions[i], strlen(descriptions[i]));
        outcome done = shell_ok("tr \"'\" '\"' < quoted > m.json; ferrule summary m.json --json");
        EXPECT_NEAR("fitting", result_number(done, "length"), fitting[i], 0);
        done = shell_ok("ferrule summary m.json --length %d --json", given[i]);
        EXPECT_NEAR("given", result_number(done, "length"), given[i], 0);
        done = shell_ok("ferrule gradcheck m.json --length %d", given[i]);
        EXPECT_CONTAINS(done.out, "half of them masked");
        EXPECT((strstr(done.out, "  x\n") != NULL) == (i == 1), "indices: %s", done.out);
        done = shell_ok("ferrule gradcheck m.json --masks false --json");
        EXPECT(json_is_false(json_object_get(done.results, "masked")), "%s", done.out);
        shell_ok("ferrule bench m.json --seconds 0 --batch 2\n"
                 "ferrule bench m.json --seconds 0 --batch 2 --infer --length %d",
                 given[i]);
        done = shell("ferrule bench m.json --length %d", refused[i]);
        EXPECT(done.status == 1, "status %d: %s", done.status, done.err);
    }
}

TEST(bench_times_any_kind_of_model) {
    static const char branches[] =
        "{\"inputs\": {\"image\": [null, null, 1], \"extra\": [2]}, \"layers\": ["
        "{\"type\": \"conv2d\", \"inputs\": [\"image\"], \"filters\": 2, \"kernel\": 3},"
        "{\"type\": \"global_pool\", \"name\": \"pool\"},"
        "{\"type\": \"concat\", \"name\": \"both\", \"inputs\": [\"pool\", \"extra\"]},"
        "{\"type\": \"output\", \"units\": 2, \"loss\": \"binary_cross_entropy\"},"
        "{\"type\": \"output\", \"inputs\": [\"both\"], \"units\": 1}]}";
    temporary_file("branches.json", branches, strlen(branches));
    static const struct {
        const char *flags;
        int batch, parameters;
    } cases[] = {
        {"fixed.json", 32, 67},
        {"fixed.json --dtype float64 --batch 5", 5, 67},
        {"branches.json --batch 2", 2, 20 + 10 + 5},
        {"sizes", 16, 64 + 51},
        {"sizes --data parcels.csv --batch 150", 150, 64 + 51},
        {"small.json --data parcels.csv --ignore price", 16, 64 + 51},
    };
    shell_ok("cp sizes before");
    for (size_t i = 0; i < 2 * COUNT(cases); i++) {
        size_t row = i / 2;
        const char *flags = cases[row].flags;
        outcome done =
            shell_ok("ferrule bench %s %s --seconds 0 --json", flags, i % 2 ? "--infer" : "");
        EXPECT(result_number(done, "ms") > 0 &&
                   json_is_string(json_object_get(done.results, "isa")),
               "%s: %s", flags, done.out);
        EXPECT_NEAR(flags, result_number(done, "steps"), 8, 0);
        EXPECT_NEAR(flags, result_number(done, "batch"), cases[row].batch, 0);
        EXPECT_NEAR(flags, result_number(done, "parameters"), cases[row].parameters, 0);
    }
    outcome done = shell_ok("cmp sizes before; ferrule bench fixed.json --seconds 0");
    EXPECT_CONTAINS(done.out, " ms for a training step of 32 examples");
}

TEST(layers_and_options_are_listed) {
    outcome done = shell_ok("ferrule layers --json");
    const json_t *layers = json_object_get(done.results, "layers");
    EXPECT(json_array_size(layers) >= 13, "%s", done.out);
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        EXPECT(json_is_string(json_object_get(layer, "type")) && json_object_get(layer, "options"),
               "layer %zu of %s", i, done.out);
    }
    done = shell_ok("ferrule layers dense");
    EXPECT_CONTAINS(done.out, "  units (required)\n");
    EXPECT(!strstr(done.out, "conv2d"), "%s", done.out);
    done = shell_ok("ferrule options");
    EXPECT_CONTAINS(done.out, "  beta1 (default 0.9)\n");
}

TEST(the_short_example_learns_exclusive_or) {
    outcome done = shell_ok("'%s/examples/xor'", BUILD_FOLDER);
    assert_string_equal(done.out, "0 xor 0: 0.00\n0 xor 1: 1.00\n1 xor 0: 1.00\n1 xor 1: 0.00\n");
    shell_ok("test $(wc -l < '%s/examples/xor.c') -lt 40", SOURCE_FOLDER);
}

TEST(the_stream_example_follows_both_waves) {
    outcome done = shell_ok("'%s/examples/stream' | tr -d , |"
                            "awk '{ print $2, ($5 - $7) ^ 2 < 0.01 ? \"near\" : $0 }'",
                            BUILD_FOLDER);
    assert_string_equal(done.out, "30 near\n20 near\n");
}

TEST(the_record_example_answers_in_the_tables_terms) {
    outcome done = shell_ok("'%s/examples/record' sizes zone=far weight=22", BUILD_FOLDER);
    assert_string_equal(done.out, "large\n");
    done = shell_ok("'%s/examples/record' prices zone=far weight=12", BUILD_FOLDER);
    EXPECT_NEAR("price", strtod(done.out, NULL), 20 + 3 * 12 + 15, 0.06);
    expect_refusal("'" BUILD_FOLDER "/examples/record' sizes zone=far", 1, "weight");
    expect_refusal("'" BUILD_FOLDER "/examples/record' sizes far", 2, "usage");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eval_agrees_with_the_predictions),
        cmocka_unit_test(predict_takes_raw_rows_by_column_name),
        cmocka_unit_test(table_flags_reach_the_reader),
        cmocka_unit_test(a_description_warns_that_it_is_untrained),
        cmocka_unit_test(summary_shows_shapes_parameters_memory_and_kernels),
        cmocka_unit_test(a_memory_limit_is_kept_or_refused_with_one_that_works),
        cmocka_unit_test(gradcheck_passes_or_fails_by_its_tolerance),
        cmocka_unit_test(a_batch_that_does_not_suit_a_layer_is_blamed_on_that_layer),
        cmocka_unit_test(sequence_models_need_no_data_to_be_checked_summarized_or_timed),
        cmocka_unit_test(the_stream_example_follows_both_waves),
        cmocka_unit_test(bench_times_any_kind_of_model),
        cmocka_unit_test(layers_and_options_are_listed),
        cmocka_unit_test(the_short_example_learns_exclusive_or),
        cmocka_unit_test(the_record_example_answers_in_the_tables_terms),
    };
    return cmocka_run_group_tests(tests, train_models, NULL);
}
