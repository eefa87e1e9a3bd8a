#include "resume.h"

#include "files.h"
#include "message.h"
#include "report.h"

#include <string.h>
#include <sys/stat.h>

// Training fills in what a description left as `auto`, and may give a trained model a new head.
static bool layer_matches(json_t *described, const json_t *saved, bool was_trained) {
    if (was_trained && json_object_get(described, "units") &&
        json_object_get(described, "loss_weight"))
        return json_equal(json_object_get(described, "name"), json_object_get(saved, "name"));
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(described, name, value) {
        if (strcmp(text_in(described, name), "auto") != 0 &&
            !json_equal(value, json_object_get(saved, name)))
            return false;
    }
    return true;
}

static exit_status compare_layers(const invocation *call, const char *path, const json_t *described,
                                  const json_t *saved) {
    bool was_trained = !is_description(call->operand);
    size_t same = 0, count = json_array_size(described);
    while (same < count &&
           layer_matches(json_array_get(described, same), json_array_get(saved, same), was_trained))
        same++;
    if (same == count && same == json_array_size(saved)) return SUCCESS;
    return fail(FAILURE,
                "cannot resume: '%s' and '%s' differ from layer %zu on; give another --out, or "
                "leave out MODEL to go on with the saved network",
                path, call->operand, same + 1);
}

exit_status open_checkpoint(invocation *call, const char *path) {
    struct stat about;
    if (stat(path, &about) != 0 || about.st_size == 0) return SUCCESS;
    json_t *described = NULL, *saved = NULL;
    exit_status status = SUCCESS;
    if (call->operand) {
        status = open_model(call, call->operand);
        if (!status) status = describe_model(&described, call);
        ferrule_model_free(call->model);
        call->model = NULL;
    }
    if (!status) status = open_model(call, path);
    if (!status && !is_saved_model(path))
        status =
            fail(FAILURE, "cannot resume: '%s' is not a saved model; give another --out", path);
    if (!status && described) status = describe_model(&saved, call);
    if (!status && described)
        status = compare_layers(call, path, json_object_get(described, "layers"),
                                json_object_get(saved, "layers"));
    json_decref(described);
    json_decref(saved);
    return status;
}
