#include "tensor/memory.h"

#include "base/suggest.h"

#include <math.h>
#include <string.h>

static const frl_choice debug_modes[] = {
    {"none", FRL_DEBUG_NONE}, {"spill", FRL_DEBUG_SPILL}, {"bypass", FRL_DEBUG_BYPASS}, {0}};
static const frl_choice copy_modes[] = {
    {"allow", FRL_COPIES_ALLOWED}, {"forbid", FRL_COPIES_FORBIDDEN}, {0}};

static const frl_field fields[] = {
    {FRL_FIELD(frl_memory_options, debug), FRL_CHOICE(debug_modes), "none",
     "Where tensors go in place of their arenas."},
    {FRL_FIELD(frl_memory_options, copies), FRL_CHOICE(copy_modes), "allow",
     "Whether leverage may copy."},
    {0},
};

ferrule_status ferrule_memory_new(ferrule_memory **out, ferrule_context *context,
                                  const char *options, ...) {
    if (!out) return frl_fail_null();
    *out = NULL;
    frl_memory_options chosen;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status =
        frl_settings_vread(context, &(frl_settings){fields, &chosen}, 1, options, arguments);
    va_end(arguments);
    if (status) return status;
    *out = frl_allocate(context, 1, sizeof **out);
    if (!*out) return FERRULE_E_MEMORY;
    **out = (ferrule_memory){.context = context, .options = chosen};
    return FERRULE_OK;
}

void ferrule_memory_free(ferrule_memory *memory) {
    if (!memory) return;
    for (int64_t i = 0; i < memory->workspace_count; i++) frl_workspace_free(memory->workspaces[i]);
    for (int64_t i = 0; i < memory->block_count; i++)
        frl_release(memory->context, memory->blocks[i].address);
    frl_release(memory->context, memory->workspaces);
    frl_release(memory->context, memory->scopes);
    frl_release(memory->context, memory->blocks);
    frl_release(memory->context, memory);
}

frl_workspace *frl_memory_find(const ferrule_memory *memory, const char *name) {
    for (int64_t i = 0; i < memory->workspace_count; i++)
        if (strcmp(memory->workspaces[i]->name, name) == 0) return memory->workspaces[i];
    return NULL;
}

static ferrule_status refuse_unknown(const ferrule_memory *memory, const char *name,
                                     const char *action) {
    frl_suggestion suggestion = {.given = name};
    for (int64_t i = 0; i < memory->workspace_count; i++)
        frl_suggestion_offer(&suggestion, memory->workspaces[i]->name);
    return frl_fail(FERRULE_E_USAGE, "cannot %s workspace '%s': it has not been defined; %s",
                    action, name, frl_suggestion_hint(&suggestion));
}

ferrule_status frl_memory_find_open(frl_workspace **out, const ferrule_memory *memory,
                                    const char *name, const char *action) {
    *out = frl_memory_find(memory, name);
    if (!*out) return refuse_unknown(memory, name, action);
    if ((*out)->depth) return FERRULE_OK;
    return frl_fail(FERRULE_E_USAGE, "cannot %s workspace '%s': it is not open; open it first",
                    action, name);
}

ferrule_status ferrule_workspace_define(ferrule_memory *memory, const char *name,
                                        const char *options, ...) {
    if (!memory || !name) return frl_fail_null();
    if (!name[0] || strlen(name) >= FRL_NAME_SIZE)
        return frl_fail(FERRULE_E_USAGE, "a workspace's name must have 1 to %d bytes",
                        FRL_NAME_SIZE - 1);
    if (frl_memory_find(memory, name))
        return frl_fail(FERRULE_E_USAGE, "workspace '%s' is defined already; choose another name",
                        name);
    frl_workspace_policy policy;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = frl_settings_vread(
        memory->context, &(frl_settings){frl_workspace_fields, &policy}, 1, options, arguments);
    va_end(arguments);
    if (status) return frl_fail_in(status, "workspace '%s'", name);
    frl_workspace *workspace = NULL;
    status = frl_reserve(memory->context, &memory->workspaces, &memory->workspace_capacity,
                         memory->workspace_count + 1, sizeof(frl_workspace *));
    if (!status) status = frl_workspace_new(&workspace, memory->context, name, &policy);
    if (status) return status;
    workspace->spills_all = memory->options.debug == FRL_DEBUG_SPILL;
    workspace->number = memory->workspace_count;
    memory->workspaces[memory->workspace_count++] = workspace;
    return FERRULE_OK;
}

static ferrule_status push(ferrule_memory *memory, frl_scope scope) {
    ferrule_status status = frl_reserve(memory->context, &memory->scopes, &memory->scope_capacity,
                                        memory->scope_count + 1, sizeof scope);
    if (status) return status;
    if (scope.workspace) {
        if (scope.workspace->depth++ == 0) scope.workspace->parent = frl_memory_current(memory);
        scope.workspace->is_borrowed |= scope.borrows;
    }
    memory->scopes[memory->scope_count++] = scope;
    return FERRULE_OK;
}

ferrule_status ferrule_workspace_open(ferrule_memory *memory, const char *name) {
    if (!memory) return frl_fail_null();
    frl_workspace *workspace = name ? frl_memory_find(memory, name) : NULL;
    if (name && !workspace) return refuse_unknown(memory, name, "open");
    if (workspace && workspace->depth && workspace != frl_memory_current(memory))
        return frl_fail(FERRULE_E_USAGE,
                        "cannot open workspace '%s': it is open in an outer scope; borrow it",
                        name);
    return push(memory, (frl_scope){workspace, false});
}

ferrule_status ferrule_workspace_borrow(ferrule_memory *memory, const char *name) {
    if (!memory || !name) return frl_fail_null();
    frl_workspace *workspace = NULL;
    ferrule_status status = frl_memory_find_open(&workspace, memory, name, "borrow");
    if (status) return status;
    if (workspace->is_borrowed)
        return frl_fail(FERRULE_E_USAGE,
                        "cannot borrow workspace '%s': it is borrowed already; close that scope "
                        "first",
                        name);
    return push(memory, (frl_scope){workspace, true});
}

ferrule_status ferrule_memory_check_closed(const ferrule_memory *memory) {
    if (!memory) return frl_fail_null();
    if (memory->scope_count == 0) return FERRULE_OK;
    const char *name = ferrule_workspace_current(memory);
    return name ? frl_fail(FERRULE_E_USAGE, "workspace '%s' is still open; close it", name)
                : frl_fail(FERRULE_E_USAGE, "a scope-out is still open; close it, by a NULL name");
}

static ferrule_status refuse_close(const ferrule_memory *memory, const char *name) {
    frl_workspace *workspace = NULL;
    ferrule_status status =
        name ? frl_memory_find_open(&workspace, memory, name, "close") : FERRULE_OK;
    if (status) return status;
    if (!ferrule_memory_check_closed(memory)) frl_error_set("no scope is open");
    return name ? frl_fail_in(FERRULE_E_USAGE, "cannot close workspace '%s' yet", name)
                : frl_fail_in(FERRULE_E_USAGE, "cannot end a scope-out");
}

ferrule_status ferrule_workspace_close(ferrule_memory *memory, const char *name) {
    if (!memory) return frl_fail_null();
    frl_workspace *current = frl_memory_current(memory);
    bool matches = name ? current && strcmp(current->name, name) == 0 : !current;
    if (!matches || memory->scope_count == 0) return refuse_close(memory, name);
    frl_scope scope = memory->scopes[--memory->scope_count];
    if (!current) return FERRULE_OK;
    if (scope.borrows) current->is_borrowed = false;
    return --current->depth ? FERRULE_OK : frl_workspace_end_cycle(current);
}

const char *ferrule_workspace_current(const ferrule_memory *memory) {
    const frl_workspace *current = memory ? frl_memory_current(memory) : NULL;
    return current ? current->name : NULL;
}

double ferrule_workspace_figure(const ferrule_memory *memory, const char *name,
                                const char *figure) {
    const frl_workspace *workspace = memory && name ? frl_memory_find(memory, name) : NULL;
    if (!workspace || !figure) return NAN;
    const struct {
        const char *name;
        int64_t value;
    } figures[] = {
        {"size", workspace->size_bytes},       {"offset", frl_workspace_offset(workspace)},
        {"spilled", workspace->spilled_bytes}, {"peak", workspace->peak_bytes},
        {"cycles", workspace->cycles},         {"depth", workspace->depth},
    };
    for (size_t i = 0; i < FRL_COUNT(figures); i++)
        if (strcmp(figures[i].name, figure) == 0) return (double)figures[i].value;
    return NAN;
}
