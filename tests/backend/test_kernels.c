// Calls each kernel of each back end on its own, in guarded memory, and compares it with the
// reference. The operands are those that the node has when its case runs on the reference.
//
//     backend_kernels [--device] [--every N] [PATTERN]
//
// With FERRULE_ISA set, no other instruction set is tried. --every takes one in N of the small
// trials, and none of the large, for where the processor is emulated. --device adds the test
// device, or tries alone the real one that FERRULE_TEST_DEVICE names.
#include "support/op_cases.h"

#include "backend/cpu/cpu.h"
#include "backend/device/device.h"
#include "backend/reference/reference.h"
#include "base/sanitizer.h"
#include "base/system.h"
#include "base/text.h"
#include "op/attention.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SMALL_TRIALS = 31, MOST_THREADS = 3, GUARD_BYTES = 4 * FRL_ALIGNMENT };
enum { SLOTS = FRL_MAX_INPUTS + FRL_MAX_OUTPUTS, PACK = SLOTS, SCRATCH };
enum { BIAS = 1, RESIDUAL = 2, RELU = 4, GATE = 8, NORMALIZE = 16, TAILS = 32 };

#define NAN_BYTE 0xFF // Memory full of it reads as NaN.

static const char *const isas[] = {"baseline", "avx2", "avx512", "neon"};
static const frl_backend *backends[COUNT(isas) + 3] = {&frl_reference_backend};
static ferrule_context *contexts[MOST_THREADS + 1]; // By their number of threads.
static ferrule_context *device_context;
static char *device_memory; // For all the buffers of one attempt, since a GPU allocates slowly.
enum { DEVICE_BYTES = 64 << 20 };

static int every = 1;

// One way to call a node's kernel.
typedef struct {
    const op_trial *trial;
    const frl_node *node;
    int tail;
    frl_value overwritten; // The operand whose memory the output takes.
    bool has_nan;          // In operand 0.
    bool is_packed;        // The kernel's `pack` has run beforehand.
} usage;

typedef struct {
    unsigned char *block;
    size_t start, end; // Guard bytes lie on both sides.
} buffer;

typedef struct {
    const usage *use;
    const frl_backend *backend;
    frl_call call;
    frl_tensor tensors[SLOTS];
    buffer buffers[SCRATCH + 1];
} attempt;

static _Noreturn FERRULE_FORMAT(2) void reject(const attempt *at, const char *format, ...) {
    const usage *use = at->use;
    frl_text text = {0};
    for (int i = 0; i < SLOTS; i++) {
        bool is_input = i < FRL_MAX_INPUTS;
        if (is_input ? !at->call.inputs[i] : !at->call.outputs[i - FRL_MAX_INPUTS]) continue;
        frl_text_format(&text, " %s%d=%s", is_input ? "in" : "out", i % FRL_MAX_INPUTS,
                        frl_shape_text(&at->tensors[i].shape).chars);
        if (is_input && use->overwritten && use->node->inputs[i] == use->overwritten)
            frl_text_append(&text, " (in place)");
    }
    print_error("%s\n%s%s%s%s%s%s on %s with %d threads%s%s:%s\n", use->trial->label,
                use->node->op->name, use->tail & BIAS ? "+bias" : "",
                use->tail & NORMALIZE ? "+normalize" : "", use->tail & RESIDUAL ? "+residual" : "",
                use->tail & RELU ? "+relu" : "", use->tail & GATE ? "+gate" : "", at->backend->isa,
                at->call.threads, use->has_nan ? " and NaN in operand 0" : "",
                use->is_packed ? ", packed" : "", frl_text_string(&text));
    frl_text_free(&text);
    char message[FRL_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    frl_message_format(message, format, arguments);
    va_end(arguments);
    fail_at(__FILE__, __LINE__, "%s", message);
}

static void allow_guards(const buffer *memory, bool allowed) {
    frl_allow_access(memory->block, (int64_t)memory->start, allowed);
    frl_allow_access(memory->block + memory->end, GUARD_BYTES, allowed);
}

static void *open_buffer(buffer *memory, int64_t size_bytes, size_t misalignment) {
    memory->start = GUARD_BYTES + misalignment;
    memory->end = memory->start + (size_t)size_bytes;
    size_t total = (size_t)frl_round_up((int64_t)memory->end + GUARD_BYTES, FRL_ALIGNMENT);
    memory->block = aligned_alloc(FRL_ALIGNMENT, total);
    EXPECT(memory->block, "out of memory");
    memset(memory->block, NAN_BYTE, total);
    allow_guards(memory, false);
    return memory->block + memory->start;
}

static bool guards_are_intact(const buffer *memory) {
    allow_guards(memory, true);
    unsigned char all = NAN_BYTE;
    for (size_t i = 0; i < memory->start; i++) all &= memory->block[i];
    for (size_t i = 0; i < GUARD_BYTES; i++) all &= memory->block[memory->end + i];
    return all == NAN_BYTE;
}

static int stage_of(int slot) {
    if (slot < FRL_TAIL_BIAS || slot > FRL_TAIL_GATE) return 0;
    if (slot == FRL_TAIL_BIAS) return BIAS;
    return slot == FRL_TAIL_RESIDUAL ? RESIDUAL : slot == FRL_TAIL_GATE ? GATE : NORMALIZE;
}

// Gives the call its types, and its kernel unless the back end declines it.
static bool choose(attempt *at, const usage *use, const frl_backend *backend, int threads) {
    const frl_node *node = use->node;
    *at = (attempt){use, backend};
    // Winograd's method spreads NaN over a tile, so it is the plain way that must not.
    at->call = (frl_call){.attributes = node->attributes,
                          .epsilon = 0.25,
                          .relu = use->tail & RELU,
                          .sums_plainly = use->has_nan,
                          .stored = use->trial->number % 3 ? ~FRL_OPERAND(0) : 0,
                          .threads = threads};
    for (int i = 0; i < SLOTS; i++) {
        frl_value value = i < FRL_MAX_INPUTS ? node->inputs[i] : node->outputs[i - FRL_MAX_INPUTS];
        if (use->tail & stage_of(i)) value = node->outputs[0];
        if (!value) continue;
        frl_tensor *tensor = &at->tensors[i];
        *tensor = *rig_tensor(&use->trial->rig, value);
        tensor->data = NULL;
        if (stage_of(i) & (BIAS | NORMALIZE))
            tensor->shape = FERRULE_SHAPE(frl_shape_channels(&tensor->shape));
        *(i < FRL_MAX_INPUTS ? &at->call.inputs[i] : &at->call.outputs[i - FRL_MAX_INPUTS]) =
            tensor;
    }
    at->call.kernel = backend->find(node->op, &at->call);
    return at->call.kernel != NULL;
}

static int64_t scratch_bytes(const attempt *at) {
    return at->call.kernel->scratch_bytes ? at->call.kernel->scratch_bytes(&at->call) : 0;
}

static void write_operand(const usage *use, int index, const frl_tensor *tensor) {
    frl_value value = use->node->inputs[index];
    int64_t count = frl_tensor_count(tensor);
    test_dice dice = {use->trial->rig.seed + (uint64_t)index};
    if (value) {
        frl_convert(tensor->dtype, tensor->data, tensor->dtype,
                    rig_tensor(&use->trial->rig, value)->data, count);
    } else { // Part of the tail. Some gates are exactly zero.
        for (int64_t i = 0; i < count; i++)
            frl_set(tensor, i, (double)roll(&dice, index == FRL_TAIL_VARIANCE ? 4 : -7, 7) / 4);
    }
    for (int i = 0; i < 2 && index == 0 && use->has_nan; i++)
        frl_set(tensor, roll(&dice, 0, count - 1), NAN);
}

// Weights lie end to end, so only what is written to the arena is sure to be aligned. A device's
// kernel may count on that for its operands too.
static void give_memory(attempt *at) {
    const frl_node *node = at->use->node;
    for (int i = 0; i < FRL_MAX_INPUTS; i++) {
        frl_tensor *tensor = &at->tensors[i];
        if (!at->call.inputs[i] || node->op->shape_only & FRL_OPERAND(i)) continue;
        for (int j = 0; j < i && node->inputs[i]; j++)
            if (node->inputs[j] == node->inputs[i]) tensor->data = at->tensors[j].data;
        if (tensor->data) continue;
        bool in_place = node->inputs[i] && node->inputs[i] == at->use->overwritten;
        bool is_aligned =
            in_place || (at->backend->is_on_device && !(at->call.stored & FRL_OPERAND(i)));
        tensor->data = open_buffer(&at->buffers[i], frl_tensor_bytes(tensor),
                                   is_aligned ? 0 : frl_dtype_size(tensor->dtype));
        write_operand(at->use, i, tensor);
        if (in_place) at->tensors[FRL_MAX_INPUTS].data = tensor->data;
    }
    for (int i = FRL_MAX_INPUTS; i < FRL_MAX_INPUTS + node->op->outputs; i++)
        if (!at->tensors[i].data)
            at->tensors[i].data =
                open_buffer(&at->buffers[i], frl_tensor_bytes(&at->tensors[i]), 0);
    at->call.scratch = open_buffer(&at->buffers[SCRATCH], scratch_bytes(at), 0);
}

static void release(attempt *at) {
    for (int i = 0; i <= SCRATCH; i++) free(at->buffers[i].block);
}

// The node whose back end chose the form of this operand or output, if one did.
static const frl_node *saver(const attempt *at, int slot) {
    const frl_node *node = at->use->node;
    frl_value value =
        slot < FRL_MAX_INPUTS ? node->inputs[slot] : node->outputs[slot - FRL_MAX_INPUTS];
    const frl_node *source = value ? frl_producer(&at->use->trial->rig.graph, value) : NULL;
    return source && source->op->saves && source->outputs[source->op->outputs - 1] == value ? source
                                                                                            : NULL;
}

// Where some memory of the attempt's is on the device.
static void *counterpart(const attempt *at, char *const *copies, const void *memory) {
    for (int i = 0; i <= SCRATCH && memory; i++) {
        uintptr_t offset = (uintptr_t)memory - (uintptr_t)at->buffers[i].block;
        if (copies[i] && offset <= at->buffers[i].end) return copies[i] + offset;
    }
    return NULL;
}

// Every buffer goes there and back whole, with its guards.
static void run_on_device(attempt *at) {
    frl_call call = at->call;
    frl_device *device = call.device = device_context->device;
    frl_kernel_table table = call.kernel->table ? call.kernel->table(&call) : (frl_kernel_table){0};
    int64_t table_bytes = table.count * (int64_t)sizeof(double);
    if (table.count)
        call.table = memcpy(open_buffer(&at->buffers[PACK], table_bytes, 0), table.values,
                            (size_t)table_bytes);
    char *copies[SCRATCH + 1] = {0}, *spare = device_memory;
    frl_device_enter(device);
    for (int i = 0; i <= SCRATCH; i++) {
        if (!at->buffers[i].block) continue;
        int64_t size_bytes = (int64_t)at->buffers[i].end + GUARD_BYTES;
        allow_guards(&at->buffers[i], true);
        copies[i] = spare;
        spare += frl_round_up(size_bytes, FRL_ALIGNMENT);
        if (spare > device_memory + DEVICE_BYTES) abort(); // A test cannot fail with the lock held.
        device->driver->send(device->queue, copies[i], at->buffers[i].block, size_bytes);
    }
    frl_tensor tensors[SLOTS];
    for (int i = 0; i < SLOTS; i++) {
        const frl_tensor **slot =
            i < FRL_MAX_INPUTS ? &call.inputs[i] : &call.outputs[i - FRL_MAX_INPUTS];
        tensors[i] = at->tensors[i];
        tensors[i].data = counterpart(at, copies, tensors[i].data);
        if (*slot) *slot = &tensors[i];
    }
    call.scratch = counterpart(at, copies, call.scratch);
    call.table = counterpart(at, copies, call.table);
    call.kernel->run(&call);
    for (int i = 0; i <= SCRATCH; i++) {
        if (!copies[i]) continue;
        device->driver->fetch(device->queue, at->buffers[i].block, copies[i],
                              (int64_t)at->buffers[i].end + GUARD_BYTES);
    }
    frl_device_wait(device);
    if (frl_device_leave(device, FERRULE_OK)) reject(at, "%s", ferrule_last_error());
}

static void run(attempt *at) {
    give_memory(at);
    for (int i = 0; i < FRL_MAX_INPUTS; i++) {
        if (!saver(at, i)) continue;
        attempt forward;
        usage use = {at->use->trial, saver(at, i)};
        assert_true(choose(&forward, &use, at->backend, at->call.threads));
        run(&forward);
        memcpy(at->tensors[i].data, forward.call.outputs[use.node->op->outputs - 1]->data,
               (size_t)frl_tensor_bytes(&at->tensors[i]));
        release(&forward);
    }
    at->call.pool = frl_pool_acquire(contexts[at->call.threads]->pool);
    frl_float_mode mode = frl_float_mode_enter();
    if (at->use->is_packed) {
        void *pack = open_buffer(&at->buffers[PACK], at->call.kernel->packed_bytes(&at->call), 0);
        at->call.kernel->pack(&at->call, pack);
        at->call.packed = pack;
    }
    if (at->backend->is_on_device) {
        run_on_device(at);
    } else {
        at->call.kernel->run(&at->call);
    }
    frl_float_mode_leave(mode);
    frl_pool_release(at->call.pool);
    for (int i = 0; i <= SCRATCH; i++)
        if (at->buffers[i].block && !guards_are_intact(&at->buffers[i]))
            reject(at, "it wrote outside %s",
                   i == SCRATCH         ? "its scratch"
                   : i == PACK          ? "its pack"
                   : i < FRL_MAX_INPUTS ? "an operand"
                                        : "an output");
}

// Operands are compared too: exactly, unless the op may change them.
static void compare(const attempt *at, const attempt *expected, bool same_bits, const char *whose) {
    double tolerance = at->use->trial->rig.dtype == FERRULE_FLOAT64 ? 1e-12 : 2e-5;
    if (is_real_device()) tolerance *= 5; // The order of a vendor's sums is its own.
    for (int i = 0; i < SLOTS; i++) {
        const frl_tensor *got = &at->tensors[i], *wanted = &expected->tensors[i];
        if (!got->data || saver(at, i)) continue;
        if (memcmp(got->data, wanted->data, (size_t)frl_tensor_bytes(got)) == 0) continue;
        bool is_result = i >= FRL_MAX_INPUTS || at->use->node->op->mutates & FRL_OPERAND(i);
        if (!is_result && got->data == at->tensors[FRL_MAX_INPUTS].data) continue;
        int64_t index = find_difference(got, wanted, is_result && !same_bits ? tolerance : 0);
        if (index < 0) continue;
        reject(at, "element %lld of %s%d is %.9g, but %.9g %s", (long long)index,
               i < FRL_MAX_INPUTS ? "in" : "out", i % FRL_MAX_INPUTS, frl_get(got, index),
               frl_get(wanted, index), whose);
    }
}

static void check_backend(const usage *use, const frl_backend *backend, const attempt *expected) {
    attempt alone, shared;
    bool is_wide = use->trial->rig.dtype == FERRULE_FLOAT64; // Only some ops have such kernels.
    const frl_op *op = use->node->op;
    bool falls_back = op == &frl_op_attending || op == &frl_op_attending_gradient;
    if (!choose(&alone, use, backend, 1)) {
        if (backend->is_on_device ? falls_back : is_wide) return;
        reject(&alone, "it has no kernel");
    }
    run(&alone);
    compare(&alone, expected, false, "by the reference");
    // A real device is run again, since it too must give the same bits.
    int most_threads = backend == &frl_reference_backend ? 1
                       : backend->is_on_device           ? 1 + is_real_device()
                                                         : MOST_THREADS;
    for (int threads = 2; threads <= most_threads; threads++) {
        if (!choose(&shared, use, backend, threads)) reject(&shared, "it has no kernel");
        run(&shared);
        compare(&shared, &alone, true, "on one thread");
        release(&shared);
    }
    if (alone.call.kernel->pack && alone.call.kernel->packed_bytes(&alone.call)) {
        usage packed = *use;
        packed.is_packed = true;
        assert_true(choose(&shared, &packed, backend, 1 + use->trial->number % 2));
        run(&shared);
        compare(&shared, &alone, true, "without a pack");
        release(&shared);
    }
    release(&alone);
}

static void check_usage(usage use) {
    usage apart = use;
    apart.overwritten = FRL_NONE;
    attempt expected;
    assert_true(choose(&expected, &apart, &frl_reference_backend, 1));
    run(&expected);
    for (const frl_backend **backend = backends; *backend; backend++)
        if (*backend != &frl_reference_backend || use.overwritten)
            check_backend(&use, *backend, &expected);
    release(&expected);
}

static void check_node(const op_trial *trial, const frl_node *node) {
    const frl_op *op = node->op;
    // The trials take the tails in turn, and every other one also goes bare.
    _Static_assert(SMALL_TRIALS >= TAILS - 1, "each tail needs a trial");
    int tail = trial->scale == LARGE ? TAILS - 1 - 3 * trial->number : trial->number + 1;
    usage use = {trial, node};
    if (op->takes_tail && trial->number % 2 == 0) check_usage(use);
    use.tail = op->takes_tail ? tail : 0;
    check_usage(use);
    for (int i = 0; i < FRL_MAX_INPUTS; i++)
        if (op->overwrites & FRL_OPERAND(i) &&
            frl_shape_equal(&rig_tensor(&trial->rig, node->inputs[i])->shape,
                            &rig_tensor(&trial->rig, node->outputs[0])->shape))
            check_usage((usage){trial, node, use.tail, node->inputs[i]});
    // A forward op must not hide NaN, or training could not say where it began.
    use.has_nan = true;
    if (op->derive && trial->scale == SMALL) check_usage(use);
}

static void check_scratch(op_trial *trial, const frl_node *node, const frl_backend *backend,
                          int threads) {
    int64_t previous = 0;
    for (int64_t batch = 1; batch < 3000; batch += 1 + batch / 8) {
        trial->rig.batch = batch;
        EXPECT_OK(rig_resize(&trial->rig));
        usage use = {trial, node};
        attempt at;
        if (!choose(&at, &use, backend, threads)) return;
        if (scratch_bytes(&at) < previous)
            reject(&at, "it needs %lld bytes of scratch, but a smaller batch needs %lld",
                   (long long)scratch_bytes(&at), (long long)previous);
        previous = scratch_bytes(&at);
    }
}

// The one op that has a shape and no data.
static bool is_outline(const frl_node *node) {
    return strcmp(node->op->name, "outline") == 0;
}

static bool has_kernel(const frl_node *node) {
    return is_under_trial(node) && !node->op->is_view && !is_outline(node);
}

static void check_trial(const op_case *row, ferrule_dtype dtype, op_scale scale, int number) {
    if (every > 1 && (scale == LARGE || (number + (row - op_cases)) % every)) return;
    op_trial trial;
    op_trial_build(&trial, row, contexts[1], dtype, scale, number);
    test_rig *rig = &trial.rig;
    const frl_node *nodes = rig->graph.nodes, *end = nodes + rig->graph.node_count;
    for (frl_value value = 1; value < rig->graph.value_count; value++)
        if (!frl_producer(&rig->graph, value) || !is_outline(frl_producer(&rig->graph, value)))
            frl_keep(&rig->graph, value);
    rig->has_ties = number % 4 == 3;
    rig_plan(rig, false, FRL_NONE);
    rig_load(rig);
    rig_run(rig);
    for (const frl_node *node = nodes; node < end; node++)
        if (has_kernel(node)) check_node(&trial, node);
    for (const frl_node *node = nodes; node < end && number < LARGE_TRIALS; node++)
        for (const frl_backend **backend = backends; *backend && has_kernel(node); backend++)
            check_scratch(&trial, node, *backend, 1 + number % MOST_THREADS);
    rig_free(rig);
}

static void kernels_match_the_reference(void **state) {
    const op_case *row = *state;
    for (int number = 0; number < SMALL_TRIALS; number++)
        check_trial(row, FERRULE_FLOAT32, SMALL, number);
    for (int number = 0; number < LARGE_TRIALS; number++)
        check_trial(row, FERRULE_FLOAT32, LARGE, number);
    if (!strstr(row->name, "product") && !strstr(row->name, "convolution") &&
        !strstr(row->name, "update")) {
        for (int number = 0; number < 3 && device_context; number++)
            check_trial(row, FERRULE_FLOAT64, SMALL, number);
        return;
    }
    for (int number = 0; number < SMALL_TRIALS; number += 3)
        check_trial(row, FERRULE_FLOAT64, SMALL, number);
    check_trial(row, FERRULE_FLOAT64, LARGE, 1);
}

static void add_device(void) {
    EXPECT_OK(ferrule_context_new(&device_context, "device=\"%s\"", device_under_test()));
    frl_device_enter(device_context->device);
    device_memory = frl_device_allocate(device_context->device, FRL_DEVICE_MEMORY, DEVICE_BYTES);
    EXPECT_OK(
        frl_device_leave(device_context->device, device_memory ? FERRULE_OK : FERRULE_E_MEMORY));
    const frl_backend **end = backends;
    while (*end) end++;
    *end = &frl_device_backend;
}

static void remove_device(void) {
    frl_device_enter(device_context->device);
    frl_device_release(device_context->device, FRL_DEVICE_MEMORY, device_memory);
    frl_device_leave_quietly(device_context->device);
    ferrule_context_free(device_context);
}

static void find_backends(void) {
#ifdef FRL_ISA_PORTABLE
    extern const frl_backend frl_portable_backend;
    backends[1] = &frl_portable_backend;
#endif
    const char *forced = getenv("FERRULE_ISA");
    if (!backends[1] && forced && *forced) EXPECT_OK(frl_cpu_backend(&backends[1], "auto"));
    if (backends[1]) return;
    for (size_t i = 0, count = 1; i < COUNT(isas); i++) {
        const frl_backend *backend = NULL;
        if (frl_cpu_backend(&backend, isas[i])) {
            print_message("not tested: %s\n", ferrule_last_error());
        } else {
            backends[count++] = backend;
        }
    }
    EXPECT(backends[1], "every processor has the baseline");
}

int main(int argc, char **argv) {
    bool tries_device = argc > 1 && strcmp(argv[1], "--device") == 0;
    argc -= tries_device;
    argv += tries_device;
    if (argc > 2 && strcmp(argv[1], "--every") == 0) {
        every = (int)strtol(argv[2], NULL, 10);
        argc -= 2;
        argv += 2;
    }
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    if (!tries_device || !is_real_device()) find_backends();
    if (tries_device) add_device();
    for (int threads = 1; threads <= MOST_THREADS; threads++)
        EXPECT_OK(
            ferrule_context_new(&contexts[threads], "backend=reference, threads=%d", threads));
    int failures = run_rows(kernels_match_the_reference, op_cases, op_case_count, sizeof *op_cases);
    for (int threads = 1; threads <= MOST_THREADS; threads++)
        ferrule_context_free(contexts[threads]);
    if (tries_device) remove_device();
    return failures;
}
