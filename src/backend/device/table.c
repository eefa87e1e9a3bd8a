#include "backend/device/device.h"

#include "backend/device/job.h"
#include "op/sizes.h"

typedef struct {
    frl_kernel kernel; // First, so that a call's kernel leads back here.
    frl_lowering *lower;
    unsigned integers; // The operands, and the outputs after them, that may be whole numbers.
} entry;

enum { SLOTS = FRL_MAX_INPUTS + FRL_MAX_OUTPUTS };

// An operand that is read, or an output.
static const frl_tensor *tensor_in(const frl_op *op, const frl_call *call, int slot) {
    if (slot >= FRL_MAX_INPUTS) return call->outputs[slot - FRL_MAX_INPUTS];
    return op->shape_only & FRL_OPERAND(slot) ? NULL : call->inputs[slot];
}

static bool is_wide(const frl_op *op, const frl_call *call) {
    for (int slot = 0; slot < SLOTS; slot++) {
        const frl_tensor *tensor = tensor_in(op, call, slot);
        if (tensor && tensor->dtype == FERRULE_FLOAT64) return true;
    }
    return false;
}

static int64_t lower(const frl_call *call, frl_device *device) {
    frl_job job = {call, device, is_wide(call->kernel->op, call)};
    ((const entry *)call->kernel)->lower(&job);
    return job.scratch_bytes;
}

static void run(const frl_call *call) {
    lower(call, call->device);
}

static int64_t scratch_bytes(const frl_call *call) {
    return lower(call, NULL);
}

static frl_kernel_table constant_values(const frl_call *call) {
    const frl_constant_attributes *constant = call->attributes;
    return (frl_kernel_table){constant->values, frl_shape_count(&constant->shape)};
}

static frl_kernel_table field_sizes(const frl_call *call) {
    const frl_field_attributes *fields = call->attributes;
    return (frl_kernel_table){fields->sizes, fields->count};
}

// clang-format off
#define IN(index) FRL_OPERAND(index)
#define OUT(index) FRL_OPERAND(FRL_MAX_INPUTS + (index))
#define TABLED(name, source, integers) \
    {{&frl_op_##name, run, scratch_bytes, .table = (source)}, frl_lower_##name, integers}
#define MIXED(name, integers) TABLED(name, NULL, integers)
#define REAL(name) MIXED(name, 0)
static const entry entries[] = {
    REAL(binary), REAL(affine), REAL(unary), REAL(activate), REAL(activate_gradient),
    MIXED(fill, OUT(0)), MIXED(positions, OUT(0)), TABLED(constant, constant_values, OUT(0)),
    REAL(select), MIXED(differs, IN(0)), MIXED(dropout, IN(1)), MIXED(random, IN(1)),
    REAL(transpose), REAL(pad), REAL(concat), REAL(concat_part),
    REAL(upsample), REAL(upsample_gradient),
    MIXED(step_map, OUT(1)), MIXED(take_steps, IN(1)), MIXED(put_steps, IN(1)),
    REAL(reduce), REAL(spread), REAL(maximum_gradient),
    REAL(moments), REAL(normalize), REAL(normalize_sums), REAL(normalize_gradient), REAL(track),
    REAL(softmax), REAL(softmax_gradient), REAL(standardize), REAL(standardize_gradient),
    MIXED(cross_entropy, IN(1)), MIXED(cross_entropy_gradient, IN(1)),
    REAL(matmul), REAL(batched_matmul), REAL(update), REAL(product_update),
    REAL(convolution), REAL(convolution_input_gradient), REAL(convolution_weight_gradient),
    REAL(pool), REAL(pool_spread), REAL(max_pool_gradient), REAL(patches), REAL(patches_gradient),
    MIXED(indices, IN(0) | OUT(0)), TABLED(field_rows, field_sizes, IN(1) | OUT(0)),
    MIXED(gather, IN(1)), MIXED(scatter_add, IN(1)), MIXED(rows_update, IN(FRL_UPDATE_INDICES)),
    REAL(recurrent), REAL(recurrent_gradient),
    MIXED(attention, IN(FRL_ATTENTION_CLOCK)), MIXED(attention_gradient, IN(FRL_ATTENTION_CLOCK)),
};
// clang-format on

static bool has_types(const entry *own, const frl_call *call) {
    const frl_op *op = own->kernel.op;
    ferrule_dtype real = is_wide(op, call) ? FERRULE_FLOAT64 : FERRULE_FLOAT32;
    for (int slot = 0; slot < SLOTS; slot++) {
        const frl_tensor *tensor = tensor_in(op, call, slot);
        if (!tensor || tensor->dtype == real) continue;
        // Only a clock is int64.
        bool is_integer = tensor->dtype == FERRULE_INT32 || tensor->dtype == FERRULE_INT64;
        if (!is_integer || !(own->integers & FRL_OPERAND(slot))) return false;
    }
    return true;
}

static const frl_kernel *find(const frl_op *op, const frl_call *call) {
    for (const entry *own = entries; own < entries + FRL_COUNT(entries); own++)
        if (own->kernel.op == op && has_types(own, call)) return &own->kernel;
    return NULL;
}

const frl_backend frl_device_backend = {"gpu", "gpu", find, .is_on_device = true};
