#include "support/dice.h"
#include "support/support.h"

#include "plan/arena.h"

enum { MOST_BLOCKS = 60, STEPS = 40 };

// With its alignment, and the gap that AddressSanitizer gets.
static int64_t padded(const frl_block *block) {
    return block->size_bytes ? frl_round_up(block->size_bytes, FRL_ALIGNMENT) + FRL_ALIGNMENT : 0;
}

static int64_t peak_bytes(const frl_block *blocks, int64_t count) {
    int64_t peak = 0;
    for (int64_t step = 0; step < STEPS; step++) {
        int64_t live = 0;
        for (int64_t i = 0; i < count; i++)
            if (blocks[i].first <= step && step <= blocks[i].last) live += padded(&blocks[i]);
        peak = frl_max(peak, live);
    }
    return peak;
}

static bool collide(const frl_block *a, const frl_block *b) {
    return frl_max(a->first, b->first) <= frl_min(a->last, b->last) &&
           frl_max(a->offset_bytes, b->offset_bytes) <
               frl_min(a->offset_bytes + a->size_bytes, b->offset_bytes + b->size_bytes);
}

TEST(live_blocks_are_apart_aligned_and_packed) {
    int64_t all_totals = 0, all_peaks = 0;
    for (int seed = 0; seed < 1000; seed++) {
        test_dice dice = {(uint64_t)seed};
        frl_block blocks[MOST_BLOCKS];
        int64_t work[MOST_BLOCKS], count = roll(&dice, 0, MOST_BLOCKS);
        for (int64_t i = 0; i < count; i++) {
            int64_t first = roll(&dice, 0, STEPS - 1), life = one_in(&dice, 4) ? STEPS : 3;
            int64_t size_bytes = roll(&dice, 0, INT64_C(1) << roll(&dice, 0, seed % 2 ? 12 : 36));
            blocks[i] =
                (frl_block){size_bytes, first, frl_min(STEPS - 1, first + roll(&dice, 0, life))};
        }
        int64_t total = frl_arena_lay_out(blocks, count, work), peak = peak_bytes(blocks, count);
        for (int64_t i = 0; i < count; i++) {
            int64_t offset = blocks[i].offset_bytes;
            EXPECT(offset >= 0 && offset % FRL_ALIGNMENT == 0 &&
                       offset + blocks[i].size_bytes <= total,
                   "seed %d: block %lld is at %lld", seed, (long long)i, (long long)offset);
            for (int64_t j = 0; j < i; j++)
                EXPECT(!collide(&blocks[i], &blocks[j]), "seed %d: blocks %lld and %lld overlap",
                       seed, (long long)i, (long long)j);
        }
        EXPECT(total <= peak + peak / 2, "seed %d: %lld bytes hold a peak of %lld", seed,
               (long long)total, (long long)peak);
        all_totals += total;
        all_peaks += peak;
    }
    EXPECT_NEAR("arenas over their peaks", (double)all_totals / (double)all_peaks, 1, 0.02);
}

TEST(a_chain_needs_room_for_two_blocks) {
    frl_block blocks[STEPS];
    int64_t work[STEPS];
    for (int64_t i = 0; i < STEPS; i++) blocks[i] = (frl_block){1000, i, i + 1};
    assert_in_range(frl_arena_lay_out(blocks, STEPS, work), 2000, 2 * padded(blocks));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(live_blocks_are_apart_aligned_and_packed),
        cmocka_unit_test(a_chain_needs_room_for_two_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
