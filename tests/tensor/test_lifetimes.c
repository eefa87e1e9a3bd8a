// Random programs, beside a model that has no arenas: a stack of names, and a list of tensors that
// it marks dead. Every tensor must be where the model says, and either intact or refused.
#include "tensor/tensors.h"

#include "support/dice.h"

enum { HEAP = -1, WORKSPACES = 4, RING = 3, MOST_SCOPES = 12, TRACKED = 24, LONGEST = 20 };

static const char *const names[WORKSPACES] = {"a", "b", "c", "ring"};
static const char *const policies[WORKSPACES] = {"", "size=64, spill=reallocate, alignment=8",
                                                 "size=96, learning=over_time, alignment=32",
                                                 "size=400, reset=ring"};

typedef struct {
    ferrule_tensor tensor;
    int home;
    int32_t mark;   // Element i holds this plus i.
    int identity;   // Tensors that share elements share this.
    int64_t handed; // The bytes that the ring had handed out before it.
    bool is_alive;
} tracked;

typedef struct {
    ferrule_memory *memory;
    test_dice dice;
    int scopes[MOST_SCOPES], depth, identities;
    bool borrows[MOST_SCOPES];
    int64_t handed;
    tracked tensors[TRACKED];
} world;

static const char *name_of(int home) {
    return home == HEAP ? NULL : names[home];
}

static int current_of(const world *model) {
    return model->depth ? model->scopes[model->depth - 1] : HEAP;
}

// Its outermost scope, or -1.
static int opened_at(const world *model, int home) {
    for (int i = 0; i < model->depth && home != HEAP; i++)
        if (model->scopes[i] == home) return i;
    return -1;
}

static void start_scope(world *model, int home) {
    bool borrows = home != HEAP && one_in(&model->dice, 3), is_open = opened_at(model, home) >= 0;
    bool allowed = borrows ? is_open : !is_open || home == current_of(model);
    for (int i = 0; i < model->depth && borrows; i++)
        allowed &= !(model->borrows[i] && model->scopes[i] == home);
    if (model->depth == MOST_SCOPES) return;
    assert_int_equal(
        (borrows ? ferrule_workspace_borrow : ferrule_workspace_open)(model->memory, name_of(home)),
        allowed ? FERRULE_OK : FERRULE_E_USAGE);
    model->scopes[model->depth] = home;
    model->borrows[model->depth] = borrows;
    model->depth += allowed;
}

static void end_scope(world *model, int home) {
    bool allowed = model->depth && home == current_of(model);
    assert_int_equal(ferrule_workspace_close(model->memory, name_of(home)),
                     allowed ? FERRULE_OK : FERRULE_E_USAGE);
    model->depth -= allowed;
    if (home == HEAP || home == RING || opened_at(model, home) >= 0) return;
    for (int i = 0; i < TRACKED; i++) model->tensors[i].is_alive &= model->tensors[i].home != home;
}

static void settle(world *model, tracked *item, int home) {
    item->home = home;
    item->identity = ++model->identities;
    item->handed = model->handed;
    item->is_alive = true;
    if (home == RING) model->handed += frl_round_up(4 * item->tensor.shape.sizes[0], 16);
}

static void make(world *model, tracked *item) {
    int64_t length = roll(&model->dice, 1, LONGEST);
    EXPECT_OK(
        ferrule_tensor_new(&item->tensor, model->memory, FERRULE_INT32, FERRULE_SHAPE(length)));
    item->mark = (int32_t)roll(&model->dice, 1, 1000000);
    int32_t *values = address_of(item->tensor);
    for (int32_t i = 0; i < length; i++) {
        assert_int_equal(values[i], 0);
        values[i] = item->mark + i;
    }
    settle(model, item, current_of(model));
}

static void move(world *model, tracked *item, tracked from, int named) {
    ferrule_fallback fallback = (ferrule_fallback)roll(&model->dice, 0, 2);
    int64_t kind = roll(&model->dice, 0, 3);
    int current = current_of(model), outermost = opened_at(model, current);
    const int targets[] = {HEAP, outermost > 0 ? model->scopes[outermost - 1] : HEAP, named,
                           current};
    int target = targets[kind];
    if ((kind == 2 && named == HEAP) || (kind == 3 && from.home == RING && current == RING)) return;
    bool migrates = kind == 3 && current != HEAP;
    if (from.home == HEAP && kind != 3) target = HEAP;
    bool falls_back =
        kind == 3 ? !migrates : kind == 2 && target != from.home && opened_at(model, target) < 0;
    if (falls_back) target = fallback == FERRULE_OR_KEEP ? from.home : HEAP;
    *item = from;
    item->is_alive &= !falls_back || fallback != FERRULE_OR_FAIL;
    ferrule_tensor *out = &item->tensor;
    assert_int_equal(kind == 0   ? ferrule_tensor_detach(out, *out)
                     : kind == 1 ? ferrule_tensor_leverage(out, *out)
                     : kind == 2 ? ferrule_tensor_leverage_to(out, *out, names[named], fallback)
                                 : ferrule_tensor_migrate(out, *out, model->memory, fallback),
                     item->is_alive ? FERRULE_OK : FERRULE_E_USAGE);
    if (!item->is_alive) {
        *item = (tracked){0};
        return;
    }
    bool copies = migrates || target != from.home;
    assert_int_equal(address_of(*out) != address_of(from.tensor), copies);
    if (copies) settle(model, item, target);
}

static void check(world *model, tracked *item) {
    int32_t values[LONGEST];
    size_t count = count_of(item->tensor);
    ferrule_status status = ferrule_tensor_read(values, item->tensor, FERRULE_INT32, count);
    // Where the ring wraps is its own affair, but it may waste no more than one tensor's room.
    if (item->home == RING && model->handed - item->handed > 400 - 4 * LONGEST)
        item->is_alive &= !status;
    assert_int_equal(status, item->is_alive ? FERRULE_OK : FERRULE_E_USAGE);
    if (status) return;
    const char *home = ferrule_tensor_workspace(item->tensor);
    assert_string_equal(home ? home : "", item->home == HEAP ? "" : names[item->home]);
    for (size_t i = 0; i < count; i++) assert_int_equal(values[i], (size_t)item->mark + i);
}

static void take_a_step(world *model) {
    test_dice *dice = &model->dice;
    tracked *item = &model->tensors[roll(dice, 0, TRACKED - 1)];
    int home = (int)roll(dice, HEAP, WORKSPACES - 1);
    int64_t action = roll(dice, 0, 11);
    if (action < 2) {
        start_scope(model, home);
    } else if (action < 4) {
        end_scope(model, one_in(dice, 5) ? home : current_of(model));
    } else if (action < 7) {
        make(model, item);
    } else if (action < 11) {
        move(model, item, model->tensors[roll(dice, 0, TRACKED - 1)], home);
    } else {
        ferrule_tensor_free(item->tensor);
        for (int i = 0; i < TRACKED && item->home == HEAP; i++)
            model->tensors[i].is_alive &= model->tensors[i].identity != item->identity;
    }
}

TEST(random_programs_agree_with_the_model) {
    for (uint64_t seed = 0; seed < 40; seed++) {
        test_witness witness;
        witness_open(&witness);
        world model = {.dice = {seed}};
        EXPECT_OK(ferrule_memory_new(&model.memory, witness.context, "debug=%s",
                                     seed % 4 ? "none" : "spill"));
        for (int i = 0; i < WORKSPACES; i++)
            EXPECT_OK(ferrule_workspace_define(model.memory, names[i], "%s", policies[i]));
        for (int step = 0; step < 500; step++) {
            take_a_step(&model);
            for (int i = 0; i < TRACKED; i++) check(&model, &model.tensors[i]);
        }
        ferrule_memory_free(model.memory);
        witness_close(&witness);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_programs_agree_with_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
