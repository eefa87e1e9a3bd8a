// Several named arrays: an .npz file, or a folder of .npy or IDX files.
#include "io/format.h"

#include "data/companion.h"
#include "io/archive.h"
#include "io/array/layout.h"
#include "io/array/members.h"

#include <string.h>

typedef struct {
    const frl_input *input;
    frl_archive archive;
    frl_names files;
    frl_members members;
    int64_t most_bytes;
} bundle;

static ferrule_status bundle_open(bundle *out, frl_input *input) {
    *out = (bundle){input, .files.text.context = input->context};
    ferrule_status status = input->is_folder ? frl_folder_list(&out->files, input->path)
                                             : frl_archive_open(&out->archive, &out->files, input);
    if (status) return status;
    status = frl_members_find(&out->members, &out->files);
    if (!status && !out->members.count)
        status = frl_fail(FERRULE_E_FORMAT, "%s",
                          input->is_folder
                              ? "this folder has no IDX or .npy files; name the folder that has "
                                "them, or a data file"
                              : "this zip archive has no .npy files; unpack it or, if it is a "
                                "spreadsheet, save it as CSV");
    return status ? frl_fail_in(status, "%s", input->path) : status;
}

static void bundle_close(bundle *arrays) {
    frl_release(arrays->input->context, arrays->members.items);
    frl_names_free(&arrays->files);
    frl_archive_close(&arrays->archive);
}

// Free the array even if this fails.
static ferrule_status read_member(frl_array *out, const bundle *arrays, const frl_member *member,
                                  int64_t most_bytes) {
    const frl_input *input = arrays->input;
    bool has_slash = input->path[strlen(input->path) - 1] == '/';
    frl_text name = {.context = input->context};
    frl_text_format(&name, "%s%s%s", input->path,
                    !input->is_folder ? ": "
                    : has_slash       ? ""
                                      : "/",
                    frl_names_get(&arrays->files, member->file));
    ferrule_status status = name.status;
    if (!status && input->is_folder) {
        status = frl_array_read_file(out, input->context, name.chars, most_bytes);
    } else if (!status) {
        frl_input file;
        status = frl_archive_open_member(&file, &arrays->archive, member->file, input->context,
                                         name.chars);
        if (!status) status = frl_array_read(out, &file, most_bytes);
        frl_archive_close_member(&file);
    }
    frl_text_free(&name);
    return status;
}

static bool holds_starts(const frl_member *member) {
    const char *suffix = frl_companion_suffix(member->name);
    return suffix && strstr(suffix, "starts");
}

// NAME_starts, which also serves NAME_mask; or else "starts".
static const frl_member *find_starts(const bundle *arrays, const frl_member *member) {
    const char *suffix = frl_companion_suffix(member->name);
    size_t stem = suffix ? (size_t)(suffix - member->name) : strlen(member->name);
    const frl_member *common = NULL;
    for (int64_t i = 0; i < arrays->members.count; i++) {
        const frl_member *other = &arrays->members.items[i];
        if (other->part != member->part) continue;
        if (!strncmp(other->name, member->name, stem) && !strcmp(other->name + stem, "_starts"))
            return other;
        if (strcmp(other->name, "starts") == 0) common = other;
    }
    return common;
}

// Starts that are not an array's own pack it unless it has a row for each sequence.
static ferrule_status pack(frl_array *array, const bundle *arrays, const frl_member *member) {
    const frl_member *offsets = find_starts(arrays, member);
    if (!offsets || array->tensor.shape.rank == 0) return FERRULE_OK;
    const frl_input *input = arrays->input;
    frl_array list = {0};
    ferrule_status status = read_member(&list, arrays, offsets, INT64_MAX);
    if (status) return status;
    const frl_tensor starts = list.tensor;
    bool are_own = strcmp(offsets->name, "starts") != 0 ? !frl_companion_suffix(member->name)
                                                        : frl_is_usual_name(member->name, true);
    if (are_own || array->tensor.shape.sizes[0] != frl_tensor_count(&starts) - 1)
        status = frl_array_pack(array, input->context, &starts);
    frl_array_free(&list, input->context);
    return status ? frl_fail_in(status, "%s: array '%s'", input->path, member->name) : status;
}

static ferrule_status add_member(ferrule_data *data, const bundle *arrays,
                                 const frl_member *member) {
    for (const frl_member *other = arrays->members.items; other < member; other++)
        if (other->part == member->part && strcmp(other->name, member->name) == 0)
            return frl_fail(FERRULE_E_FORMAT,
                            "%s: '%s' and '%s' would both be the array '%s'; keep one data set "
                            "there, or name one file",
                            arrays->input->path, frl_names_get(&arrays->files, other->file),
                            frl_names_get(&arrays->files, member->file), member->name);
    frl_array array = {.owned = true};
    memcpy(array.name, member->name, sizeof array.name);
    ferrule_status status = read_member(&array, arrays, member, arrays->most_bytes);
    if (!status) status = pack(&array, arrays, member);
    if (!status) return frl_data_add(data, &array);
    frl_array_free(&array, data->context);
    return status;
}

static bool is_usual(const frl_member *member) {
    return frl_is_usual_name(member->name, true) || frl_is_usual_name(member->name, false);
}

// Beside x and y, people keep class names and the like. Those are not examples, and do no harm.
static ferrule_status add_part(ferrule_data *data, const bundle *arrays, frl_part part) {
    const frl_member *first = arrays->members.items, *end = first + arrays->members.count;
    ferrule_status status = FERRULE_OK;
    for (const frl_member *member = first; member < end && !status; member++)
        if (member->part == part && is_usual(member)) status = add_member(data, arrays, member);
    bool has_input = frl_data_usual_array(data, true);
    for (const frl_member *member = first; member < end && !status; member++) {
        if (member->part != part || is_usual(member) || holds_starts(member)) continue;
        status = add_member(data, arrays, member);
        if (!has_input || frl_companion_suffix(member->name) ||
            (status != FERRULE_E_DATA && status != FERRULE_E_SHAPE))
            continue;
        frl_log(data->context, FERRULE_LOG_NOTE, "array '%s' is left out: %s", member->name,
                ferrule_last_error());
        status = FERRULE_OK;
    }
    return status;
}

// To pass over a mask, or lengths, would train on padding.
static ferrule_status check_companions(const bundle *arrays, const ferrule_data *data,
                                       frl_part part) {
    const frl_member *first = arrays->members.items, *end = first + arrays->members.count;
    bool has_whole = false;
    for (const frl_member *member = first; member < end; member++)
        has_whole |= member->part == FRL_PART_WHOLE && !frl_companion_suffix(member->name);
    for (const frl_member *member = first; member < end; member++) {
        bool is_stray = !has_whole && member->part == FRL_PART_WHOLE;
        bool is_idle = member->part == part && holds_starts(member);
        for (const frl_member *other = first; other < end && is_idle; other++) {
            const frl_array *array = frl_data_array(data, other->name);
            is_idle = !(array && array->starts && find_starts(arrays, other) == member);
        }
        if (is_stray || is_idle)
            return frl_fail(FERRULE_E_DATA,
                            "%s: array '%s' matches no other; name it after the array that it "
                            "belongs to, with the same '_train' or '_test'",
                            arrays->input->path, member->name);
    }
    return FERRULE_OK;
}

static ferrule_status read_bundle(ferrule_data **out, frl_input *input,
                                  const frl_open_options *options) {
    static const char *const adjectives[] = {[FRL_PART_TRAIN] = "training",
                                             [FRL_PART_TEST] = "test",
                                             [FRL_PART_VALIDATION] = "validation"};
    bundle arrays;
    ferrule_status status = bundle_open(&arrays, input);
    arrays.most_bytes = frl_most_data_bytes(options);
    frl_part part = frl_members_choose(&arrays.members, options->purpose);
    frl_part expected = options->purpose == FRL_FOR_TRAINING ? FRL_PART_TRAIN : FRL_PART_TEST;
    if (!status && part != FRL_PART_WHOLE && part != expected)
        frl_log(input->context, FERRULE_LOG_WARNING, "%s has no %s set, so its %s set is used",
                input->path, adjectives[expected], adjectives[part]);
    if (!status) status = frl_data_new(out, input->context, input->path, NULL, NULL);
    if (!status) status = add_part(*out, &arrays, part);
    if (!status) status = check_companions(&arrays, *out, part);
    bundle_close(&arrays);
    return status;
}

// Inputs with no targets, as a competition gives, can be predicted but are no test.
static bool has_test_set(frl_input *input) {
    bundle arrays;
    ferrule_status status = bundle_open(&arrays, input);
    frl_part train = frl_members_choose(&arrays.members, FRL_FOR_TRAINING);
    frl_part test = frl_members_choose(&arrays.members, FRL_FOR_EVALUATION);
    int64_t count = 0;
    for (int64_t i = 0; i < arrays.members.count; i++)
        count += arrays.members.items[i].part == test &&
                 !frl_companion_suffix(arrays.members.items[i].name);
    bundle_close(&arrays);
    return !status && test != train && test != FRL_PART_WHOLE && count >= 2;
}

static bool is_folder(const frl_input *input) {
    return input->is_folder;
}

static const char *const no_options[] = {NULL};

const frl_data_format frl_format_npz = {
    .noun = "an .npz file",
    .options = no_options,
    .recognize = frl_archive_recognize,
    .read = read_bundle,
    .has_test_set = has_test_set,
};

const frl_data_format frl_format_array_folder = {
    .noun = "a folder of arrays",
    .options = no_options,
    .recognize = is_folder,
    .read = read_bundle,
    .has_test_set = has_test_set,
};
