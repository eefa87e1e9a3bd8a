// Images as data: a folder of class folders or, to predict, any folder of images or a single one.
// They become the array "x", and their folders the array "y".
#include "io/format.h"

#include "base/number.h"
#include "base/path.h"
#include "io/array/members.h"
#include "io/image/album.h"
#include "io/image/image.h"
#include "io/image/labels.h"
#include "io/image/walk.h"
#include "model/adapt.h"

#include <string.h>

static const frl_choice channel_counts[] = {{"auto", 0}, {"1", 1}, {"3", 3}, {0}};
static const frl_choice policies[] = {
    {"stop", FRL_STOP_AT_UNREADABLE}, {"skip", FRL_SKIP_UNREADABLE}, {0}};

const frl_field frl_image_fields[] = {
    {FRL_FIELD(frl_image_options, height), FRL_POSITIVE, FRL_AUTO, "Of each image, once resized."},
    {FRL_FIELD(frl_image_options, width), FRL_POSITIVE, FRL_AUTO, "Likewise."},
    {FRL_FIELD(frl_image_options, channels), FRL_CHOICE(channel_counts), "auto", "Grey or colour."},
    {FRL_FIELD(frl_image_options, unreadable), FRL_CHOICE(policies), "stop", "What to do then."},
    {0},
};

// A model's input settles each size that it does not leave free. One of two axes is grey.
static ferrule_status follow_model(frl_image_options *options, const ferrule_model *model) {
    if (!model || frl_description_count_inputs(&model->description) != 1) return FERRULE_OK;
    int32_t index = 0;
    while (model->description.entries[index].type) index++;
    const frl_entry *input = &model->description.entries[index];
    ferrule_shape shape = input->shape;
    if (shape.rank == 3) shape = frl_description_input_shape(&model->description, index);
    if (shape.rank == 2) shape.sizes[shape.rank++] = 1;
    if (shape.rank != 3) return FERRULE_OK;
    static const char *const names[] = {"height", "width", "channels"};
    int64_t sizes[] = {options->height, options->width, options->channels};
    for (int axis = 0; axis < 3; axis++) {
        if (shape.sizes[axis] == FERRULE_FREE) continue;
        if (sizes[axis] && sizes[axis] != shape.sizes[axis])
            return frl_fail(FERRULE_E_OPTION, "input '%s' has shape %s; leave out the option '%s'",
                            input->name, frl_shape_text(&input->shape).chars, names[axis]);
        sizes[axis] = shape.sizes[axis];
    }
    if (sizes[2] == 2 || sizes[2] > 3)
        return frl_fail(FERRULE_E_SHAPE,
                        "input '%s' has %lld channels, but images have 1 or 3; correct its shape "
                        "or the option 'layout'",
                        input->name, (long long)sizes[2]);
    options->height = sizes[0];
    options->width = sizes[1];
    options->channels = (int)sizes[2];
    options->must_be_remembered = shape.sizes[0] == FERRULE_FREE || shape.sizes[1] == FERRULE_FREE;
    return FERRULE_OK;
}

typedef enum { NO_IMAGES, LOOSE_IMAGES, CLASS_FOLDERS } contents;

// What a folder's part of this name holds, to judge by its first image.
static ferrule_status look_in(contents *out, const frl_input *folder, const char *name) {
    char path[FRL_PATH_SIZE];
    size_t length = frl_format(path, sizeof path, "%s/%s", folder->path, name);
    *out = NO_IMAGES;
    if (frl_path_facts(path).kind != FRL_FOLDER) return FERRULE_OK;
    frl_names first = {.text.context = folder->context};
    ferrule_status status = frl_find_images(&first, path, 1);
    if (first.count)
        *out = strchr(frl_names_get(&first, 0) + length + 1, '/') ? CLASS_FOLDERS : LOOSE_IMAGES;
    frl_names_free(&first);
    return status;
}

// Data sets often come split, with class folders in `train`, and others in `test` or `val`. Gives
// the part that suits `purpose`, or NULL if there are none.
static ferrule_status find_part(const char **out, const frl_input *folder, frl_purpose purpose) {
    static const char *const names[] = {"test", "val", "valid", "validation"};
    *out = NULL;
    contents found = NO_IMAGES;
    ferrule_status status = look_in(&found, folder, "train");
    if (found != CLASS_FOLDERS) return status;
    for (size_t i = 0; i < FRL_COUNT(names) && !status; i++) {
        status = look_in(&found, folder, names[i]);
        if (found == NO_IMAGES) continue;
        bool suits = purpose == FRL_FOR_PREDICTION ||
                     (purpose == FRL_FOR_EVALUATION && found == CLASS_FOLDERS);
        *out = suits ? names[i] : "train";
        if (suits) break;
    }
    return status;
}

static ferrule_status list_folder(frl_names *paths, size_t *skip, const frl_input *folder,
                                  frl_purpose purpose) {
    const char *part = NULL;
    ferrule_status status = find_part(&part, folder, purpose);
    if (status) return status;
    char root[FRL_PATH_SIZE];
    int length = (int)strlen(folder->path);
    while (length > 1 && folder->path[length - 1] == '/') length--;
    frl_format(root, sizeof root, "%.*s%s%s", length, folder->path, part ? "/" : "",
               part ? part : "");
    if (part) frl_log(folder->context, FERRULE_LOG_NOTE, "reading the images in %s", root);
    *skip = strlen(root) + 1;
    return frl_find_images(paths, root, FRL_LARGEST_SIZE);
}

// Those that lie in the root itself come first, and have no class.
static ferrule_status drop_unclassed(frl_names *paths, size_t skip, const char *origin) {
    int64_t loose = 0;
    while (loose < paths->count && !strchr(frl_names_get(paths, loose) + skip, '/')) loose++;
    if (loose == paths->count)
        return frl_fail(FERRULE_E_DATA,
                        "%s: an image's class is the folder that it is in; give a folder that "
                        "holds one for each class",
                        origin);
    if (loose)
        frl_log(paths->text.context, FERRULE_LOG_WARNING,
                "images left out because they are in no class folder: %lld, the first being '%s'",
                (long long)loose, frl_names_get(paths, 0));
    paths->count -= loose;
    memmove(paths->starts, paths->starts + loose, (size_t)paths->count * sizeof *paths->starts);
    return FERRULE_OK;
}

// An example's name is its path, less the first `*skip` bytes.
static ferrule_status list_images(frl_names *paths, size_t *skip, const frl_input *input,
                                  frl_purpose purpose) {
    ferrule_status status = FERRULE_OK;
    if (input->is_folder) {
        status = list_folder(paths, skip, input, purpose);
    } else if (input->plain_size >= 0) {
        const char *slash = strrchr(input->path, '/');
        *skip = slash ? (size_t)(slash - input->path) + 1 : 0;
        status = frl_names_add(paths, input->path);
    }
    if (!status && !paths->count)
        return frl_fail(FERRULE_E_FORMAT,
                        "%s: an image must be a plain file, not a pipe or gzipped", input->path);
    if (status || purpose == FRL_FOR_PREDICTION) return status;
    return drop_unclassed(paths, *skip, input->path);
}

static ferrule_status add_images(ferrule_data *data, const frl_image_options *options,
                                 int64_t most_bytes) {
    frl_source *source = data->source;
    frl_array images = {.name = "x", .holds_images = true};
    ferrule_status status =
        frl_album_read(&images, &source->example_names, source->origin, options, most_bytes);
    if (status) return status;
    const int64_t *sizes = images.tensor.shape.sizes;
    if (options->must_be_remembered)
        frl_text_format(&source->options, "height=%lld, width=%lld", (long long)sizes[1],
                        (long long)sizes[2]);
    if (!options->height && !options->width)
        frl_log(data->context, FERRULE_LOG_NOTE,
                "images are read in %s, %lld high and %lld wide; the options 'height' and 'width' "
                "change that",
                sizes[3] == 1 ? "grey" : "colour", (long long)sizes[1], (long long)sizes[2]);
    return frl_data_add(data, &images);
}

static ferrule_status read_images(ferrule_data **out, frl_input *input,
                                  const frl_open_options *options) {
    frl_image_options chosen = options->image;
    ferrule_status status = follow_model(&chosen, options->model);
    if (!status) status = frl_data_new(out, input->context, input->path, NULL, NULL);
    if (status) return status;
    frl_names *paths = &(*out)->source->example_names;
    size_t skip = 0;
    status = list_images(paths, &skip, input, options->purpose);
    if (!status) status = add_images(*out, &chosen, frl_most_data_bytes(options));
    if (status) return status;
    for (int64_t i = 0; i < paths->count; i++) paths->starts[i] += (int64_t)skip;
    return options->purpose == FRL_FOR_PREDICTION ? FERRULE_OK : frl_label_by_folder(*out);
}

static bool recognize(const frl_input *input) {
    return frl_image_has_signature(input->bytes.chars, (size_t)input->bytes.length);
}

// A picture beside arrays does not make theirs a folder of images.
static ferrule_status search(bool *found, const frl_input *folder) {
    frl_names files = {.text.context = folder->context}, images = files;
    frl_members arrays = {0};
    ferrule_status status = frl_folder_list(&files, folder->path);
    if (!status) status = frl_members_find(&arrays, &files);
    if (status == FERRULE_E_DATA) status = frl_fail_in(status, "%s", folder->path);
    if (!status && !arrays.count) status = frl_find_images(&images, folder->path, 1);
    *found = images.count > 0;
    frl_release(folder->context, arrays.items);
    frl_names_free(&images);
    frl_names_free(&files);
    return status;
}

static bool has_test_set(frl_input *input) {
    const char *part = NULL;
    return !find_part(&part, input, FRL_FOR_EVALUATION) && part && strcmp(part, "train") != 0;
}

const frl_data_format frl_format_images = {
    .noun = "a set of images",
    .options = (const char *const[]){"height", "width", "channels", "unreadable", NULL},
    .recognize = recognize,
    .search = search,
    .read = read_images,
    .has_test_set = has_test_set,
};
