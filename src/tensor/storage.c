// Where a public tensor's elements are, whether they still are, and moving them elsewhere.
//
// A tensor's place is the number of a workspace, or -1 less that of a heap block. Both outlive the
// elements, and know which tickets are still good, so no stale tensor passes for a live one.
#include "tensor/view.h"

#include "tensor/memory.h"

static frl_workspace *workspace_of(const ferrule_tensor *tensor) {
    const ferrule_memory *memory = tensor->internal.memory;
    return memory && tensor->internal.place >= 0 ? memory->workspaces[tensor->internal.place]
                                                 : NULL;
}

static frl_heap_block *block_of(const ferrule_tensor *tensor) {
    const ferrule_memory *memory = tensor->internal.memory;
    return memory && tensor->internal.place < 0 ? &memory->blocks[-1 - tensor->internal.place]
                                                : NULL;
}

ferrule_status frl_view_check(const ferrule_tensor *tensor, const char *function) {
    const frl_workspace *workspace = workspace_of(tensor);
    const frl_heap_block *block = block_of(tensor);
    if (!tensor->internal.address)
        return frl_fail(FERRULE_E_USAGE, "%s: the tensor was never made, or making it failed",
                        function);
    if (block && block->ticket != tensor->internal.ticket)
        return frl_fail(FERRULE_E_USAGE,
                        "%s: the tensor, or one that shared its elements, was freed", function);
    if (workspace && frl_workspace_check_ticket(workspace, tensor->internal.ticket))
        return frl_fail_in(FERRULE_E_USAGE, "%s", function);
    return FERRULE_OK;
}

ferrule_status frl_view_begin(ferrule_tensor *out, const ferrule_tensor *tensor,
                              const char *function) {
    if (!out) return frl_fail(FERRULE_E_USAGE, "%s: a required argument is NULL", function);
    *out = (ferrule_tensor){0};
    return frl_view_check(tensor, function);
}

static ferrule_status take_from_heap(ferrule_tensor *tensor, int64_t size_bytes) {
    ferrule_memory *memory = tensor->internal.memory;
    int64_t index = memory->first_vacant;
    ferrule_status status = frl_reserve(memory->context, &memory->blocks, &memory->block_capacity,
                                        index + 1, sizeof *memory->blocks);
    if (status) return status;
    if (index == memory->block_count)
        memory->blocks[memory->block_count++] = (frl_heap_block){.next_vacant = index + 1};
    frl_heap_block *block = &memory->blocks[index];
    block->address = frl_allocate_raw(memory->context, size_bytes, 1);
    if (!block->address) return FERRULE_E_MEMORY;
    memory->first_vacant = block->next_vacant;
    tensor->internal.place = -1 - index;
    tensor->internal.ticket = block->ticket;
    tensor->internal.address = block->address;
    return FERRULE_OK;
}

void ferrule_tensor_free(ferrule_tensor tensor) {
    frl_heap_block *block = block_of(&tensor);
    if (!block || block->ticket != tensor.internal.ticket) return;
    ferrule_memory *memory = tensor.internal.memory;
    frl_release(memory->context, block->address);
    *block = (frl_heap_block){.ticket = block->ticket + 1, .next_vacant = memory->first_vacant};
    memory->first_vacant = block - memory->blocks;
}

// Gives a dense tensor elements, not yet set, in an open workspace, or on the heap if that is NULL.
static ferrule_status take(ferrule_tensor *tensor, ferrule_memory *memory,
                           frl_workspace *workspace) {
    tensor->internal.memory = memory;
    if (!workspace || memory->options.debug == FRL_DEBUG_BYPASS)
        return take_from_heap(tensor, frl_view_bytes(tensor));
    tensor->internal.place = workspace->number;
    return frl_workspace_take(&tensor->internal.address, &tensor->internal.ticket, workspace,
                              frl_view_bytes(tensor));
}

ferrule_status ferrule_tensor_new(ferrule_tensor *out, ferrule_memory *memory, ferrule_dtype dtype,
                                  ferrule_shape shape) {
    if (out) *out = (ferrule_tensor){0};
    if (!out || !memory) return frl_fail_null();
    ferrule_status status = frl_view_check_type(dtype, &shape);
    if (status) return status;
    ferrule_tensor tensor = frl_view_dense(dtype, &shape, NULL);
    status = take(&tensor, memory, frl_memory_current(memory));
    if (status) return status;
    memset(tensor.internal.address, 0, (size_t)frl_view_bytes(&tensor));
    *out = tensor;
    return FERRULE_OK;
}

const char *ferrule_tensor_workspace(ferrule_tensor tensor) {
    const frl_workspace *workspace = workspace_of(&tensor);
    return workspace ? workspace->name : NULL;
}

ferrule_status ferrule_tensor_check(ferrule_tensor tensor, const char *workspace) {
    ferrule_status status = frl_view_check(&tensor, __func__);
    const char *own = ferrule_tensor_workspace(tensor);
    if (status || !workspace || !own || strcmp(own, workspace) == 0) return status;
    return frl_fail(FERRULE_E_USAGE,
                    "the tensor is in workspace '%s', not '%s'; leverage it there, or detach it",
                    own, workspace);
}

static ferrule_status keep(ferrule_tensor *out, const ferrule_tensor *tensor) {
    *out = *tensor;
    return FERRULE_OK;
}

static ferrule_status copy_to(ferrule_tensor *out, const ferrule_tensor *tensor,
                              ferrule_memory *memory, frl_workspace *workspace) {
    ferrule_tensor copy = frl_view_dense(tensor->dtype, &tensor->shape, NULL);
    ferrule_status status = take(&copy, memory, workspace);
    if (!status) // A ring may have given the source's own place.
        status = frl_view_check(tensor, "making room for the copy");
    if (status) return status;
    frl_view_gather(copy.internal.address, tensor);
    return keep(out, &copy);
}

static ferrule_status detach(ferrule_tensor *out, const ferrule_tensor *tensor) {
    return workspace_of(tensor) ? copy_to(out, tensor, tensor->internal.memory, NULL)
                                : keep(out, tensor);
}

ferrule_status ferrule_tensor_detach(ferrule_tensor *out, ferrule_tensor tensor) {
    ferrule_status status = frl_view_begin(out, &tensor, __func__);
    return status ? status : detach(out, &tensor);
}

// The tensor is attached. A NULL target is the heap.
static ferrule_status leverage(ferrule_tensor *out, const ferrule_tensor *tensor,
                               frl_workspace *target) {
    ferrule_memory *memory = tensor->internal.memory;
    const frl_workspace *own = workspace_of(tensor);
    if (own == target) return keep(out, tensor);
    if (memory->options.copies == FRL_COPIES_ALLOWED) return copy_to(out, tensor, memory, target);
    return frl_fail(FERRULE_E_USAGE,
                    "leverage would copy a tensor out of workspace '%s', but copies are forbidden; "
                    "make it where it is needed",
                    own->name);
}

ferrule_status ferrule_tensor_leverage(ferrule_tensor *out, ferrule_tensor tensor) {
    ferrule_status status = frl_view_begin(out, &tensor, __func__);
    if (status) return status;
    if (!workspace_of(&tensor)) return keep(out, &tensor);
    const frl_workspace *current = frl_memory_current(tensor.internal.memory);
    return leverage(out, &tensor, current ? current->parent : NULL);
}

static ferrule_status check_fallback(ferrule_fallback fallback) {
    if ((unsigned)fallback <= FERRULE_OR_DETACH) return FERRULE_OK;
    return frl_fail(FERRULE_E_USAGE, "%d is not a ferrule_fallback", (int)fallback);
}

ferrule_status ferrule_tensor_leverage_to(ferrule_tensor *out, ferrule_tensor tensor,
                                          const char *workspace, ferrule_fallback fallback) {
    ferrule_status status = frl_view_begin(out, &tensor, __func__);
    if (!status) status = workspace ? check_fallback(fallback) : frl_fail_null();
    if (status) return status;
    if (!workspace_of(&tensor)) return keep(out, &tensor);
    frl_workspace *target = frl_memory_find(tensor.internal.memory, workspace);
    if (target && (target->depth || target == workspace_of(&tensor)))
        return leverage(out, &tensor, target);
    if (fallback == FERRULE_OR_FAIL)
        return frl_memory_find_open(&target, tensor.internal.memory, workspace,
                                    "leverage a tensor to");
    return fallback == FERRULE_OR_KEEP ? keep(out, &tensor) : leverage(out, &tensor, NULL);
}

ferrule_status ferrule_tensor_migrate(ferrule_tensor *out, ferrule_tensor tensor,
                                      ferrule_memory *memory, ferrule_fallback fallback) {
    ferrule_status status = frl_view_begin(out, &tensor, __func__);
    if (!status) status = memory ? check_fallback(fallback) : frl_fail_null();
    if (status) return status;
    frl_workspace *current = frl_memory_current(memory);
    if (current) return copy_to(out, &tensor, memory, current);
    if (fallback == FERRULE_OR_FAIL)
        return frl_fail(FERRULE_E_USAGE,
                        "cannot migrate a tensor: no workspace is current; open one");
    return fallback == FERRULE_OR_KEEP ? keep(out, &tensor) : detach(out, &tensor);
}
