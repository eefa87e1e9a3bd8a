// Sets of rows, and the order in which an epoch takes them, a window at a time.
#include "support/dice.h"
#include "support/support.h"

#include "train/order.h"

#include <stdlib.h>
#include <string.h>

enum { MOST = 20000 };

// Returns how many it has listed.
static int64_t draw_rows(frl_rows *rows, int64_t *list, test_dice *dice) {
    const int64_t span = roll(dice, 1, MOST), rarity = one_in(dice, 2) ? 2 : roll(dice, 1, 900);
    int64_t count = 0;
    EXPECT_OK(frl_rows_start(rows, NULL, span));
    for (int64_t row = 0; row < span; row++)
        if (one_in(dice, rarity) || (row == span - 1 && !count))
            frl_rows_add(rows, list[count++] = row);
    frl_rows_finish(rows);
    return count;
}

TEST(a_set_lists_its_members_and_is_dealt_whole) {
    static int64_t list[MOST];
    test_dice dice = {1};
    for (int trial = 0; trial < 40; trial++) {
        frl_rows rows, chosen, rest;
        int64_t count = draw_rows(&rows, list, &dice), seen = 0, wanted = roll(&dice, 0, count);
        EXPECT_OK(frl_rows_deal(&chosen, &rest, NULL, &rows, wanted, (uint64_t)trial));
        EXPECT(rows.count == count && chosen.count == wanted && rest.count == count - wanted,
               "trial %d", trial);
        FRL_FOR_ROWS (row, &rows)
            EXPECT(row == list[seen] && frl_rows_at(&rows, seen++) == row &&
                       (frl_rows_next(&chosen, row) == row) != (frl_rows_next(&rest, row) == row),
                   "trial %d, row %d", trial, (int)row);
        assert_int_equal(seen, count);
        frl_rows_free(&rest, NULL);
        frl_rows_free(&chosen, NULL);
        frl_rows_free(&rows, NULL);
    }
}

static int compare(const void *left, const void *right) {
    return (int)(*(const int64_t *)left - *(const int64_t *)right);
}

TEST(an_epoch_has_each_row_once_and_can_be_entered_anywhere) {
    static int64_t list[MOST], epoch[MOST];
    test_dice dice = {2};
    for (int trial = 0; trial < 40; trial++) {
        frl_rows rows;
        frl_order order;
        const int64_t count = draw_rows(&rows, list, &dice), batch = roll(&dice, 1, 3000);
        const bool shuffles = trial % 4;
        EXPECT_OK(frl_order_init(&order, NULL, &rows, roll(&dice, 1, MOST / 2), batch));
        frl_order_begin_epoch(&order, shuffles, 7);
        for (int64_t at = 0; at < count; at += batch) {
            int64_t part = frl_min(batch, count - at);
            memcpy(epoch + at, frl_order_take(&order, at, part), (size_t)part * sizeof *epoch);
        }
        for (int jump = 0; jump < 5; jump++) {
            int64_t at = roll(&dice, 0, count - 1), part = frl_min(batch, count - at);
            if (jump % 2) frl_order_begin_epoch(&order, shuffles, 7);
            assert_memory_equal(frl_order_take(&order, at, part), epoch + at,
                                (size_t)part * sizeof *epoch);
        }
        if (shuffles) qsort(epoch, (size_t)count, sizeof *epoch, compare);
        assert_memory_equal(epoch, list, (size_t)count * sizeof *epoch);
        frl_order_free(&order, NULL);
        frl_rows_free(&rows, NULL);
    }
}

// As a file that is sorted by class needs.
TEST(every_batch_draws_on_the_whole_of_a_long_file) {
    enum { ROWS = 100000, BATCH = 500 };
    const frl_rows rows = frl_all_rows(ROWS);
    frl_order order;
    EXPECT_OK(frl_order_init(&order, NULL, &rows, 4096, BATCH));
    frl_order_begin_epoch(&order, true, 1);
    for (int64_t at = 0; at < ROWS; at += BATCH) {
        const int64_t *taken = frl_order_take(&order, at, BATCH);
        int early = 0;
        for (int i = 0; i < BATCH; i++) early += taken[i] < ROWS / 2;
        EXPECT_NEAR("share from the first half", early / (double)BATCH, 0.5, 0.12);
    }
    frl_order_free(&order, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_set_lists_its_members_and_is_dealt_whole),
        cmocka_unit_test(an_epoch_has_each_row_once_and_can_be_entered_anywhere),
        cmocka_unit_test(every_batch_draws_on_the_whole_of_a_long_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
