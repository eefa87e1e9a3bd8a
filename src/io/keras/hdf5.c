#include "io/keras/hdf5.h"

#include "base/number.h"

#include <hdf5.h>

static ferrule_status refuse(const char *what) {
    return frl_fail(FERRULE_E_FORMAT,
                    "its HDF5 data is cut off or damaged%s%.200s%s; fetch or save "
                    "it again",
                    *what ? " at '" : "", what, *what ? "'" : "");
}

// The library would copy the image twice. With these it reads ours, and never writes to it.
static void *lend_image(size_t size_bytes, H5FD_file_image_op_t use, void *image) {
    (void)size_bytes, (void)use;
    return image;
}

static void *copy_nothing(void *to, const void *from, size_t size_bytes, H5FD_file_image_op_t use,
                          void *image) {
    (void)from, (void)size_bytes, (void)use, (void)image;
    return to;
}

static herr_t keep_image(void *block, H5FD_file_image_op_t use, void *image) {
    (void)block, (void)use, (void)image;
    return 0;
}

static void *share_user(void *image) {
    return image;
}

static herr_t keep_user(void *image) {
    (void)image;
    return 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the library gives the signature.
static herr_t refuse_link(const char *file, const char *group, const char *other_file,
                          const char *object, unsigned *flags, hid_t access, void *user) {
    (void)file, (void)group, (void)other_file, (void)object, (void)flags, (void)access, (void)user;
    return -1;
}

ferrule_status frl_hdf5_open(frl_hdf5 *file, const frl_text *bytes) {
    *file = (frl_hdf5){bytes, H5I_INVALID_HID, H5I_INVALID_HID};
    H5Eget_auto2(H5E_DEFAULT, &file->report, &file->report_user);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    H5PLget_loading_state(&file->plugins);
    H5PLset_loading_state(0);
    // The library tells open files apart by name, and wants one that no file has.
    char name[64];
    frl_format(name, sizeof name, "/dev/null/%p", (const void *)bytes->chars);
    H5FD_file_image_callbacks_t image = {lend_image, copy_nothing, NULL,        keep_image,
                                         share_user, keep_user,    bytes->chars};
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    file->links = H5Pcreate(H5P_DATASET_ACCESS); // It serves wherever a list for links does.
    if (bytes->length && H5Pset_elink_cb(file->links, refuse_link, NULL) >= 0 &&
        H5Pset_fapl_core(access, 1 << 16, false) >= 0 &&
        H5Pset_fclose_degree(access, H5F_CLOSE_STRONG) >= 0 &&
        H5Pset_file_image_callbacks(access, &image) >= 0 &&
        H5Pset_file_image(access, bytes->chars, (size_t)bytes->length) >= 0)
        file->file = H5Fopen(name, H5F_ACC_RDONLY, access);
    H5Pclose(access);
    return file->file < 0 ? refuse("") : FERRULE_OK;
}

void frl_hdf5_close(frl_hdf5 *file) {
    if (!file->bytes) return;
    H5Pclose(file->links);
    H5Fclose(file->file);
    H5Eclear2(H5E_DEFAULT);
    H5PLset_loading_state(file->plugins);
    H5Eset_auto2(H5E_DEFAULT, file->report, file->report_user);
    file->bytes = NULL;
}

bool frl_hdf5_has(const frl_hdf5 *file, const char *path) {
    return file->bytes && H5Lexists(file->file, path, file->links) > 0;
}

static ferrule_status read_varying(frl_names *out, hid_t attribute, hid_t type, int64_t count) {
    char **texts = frl_allocate(out->text.context, count, sizeof *texts);
    if (!texts) return FERRULE_E_MEMORY;
    ferrule_status status = H5Aread(attribute, type, texts) < 0 ? FERRULE_E_FORMAT : FERRULE_OK;
    for (int64_t i = 0; i < count; i++) {
        if (!status) status = frl_names_add(out, texts[i] ? texts[i] : "");
        H5free_memory(texts[i]);
    }
    frl_release(out->text.context, texts);
    return status;
}

static ferrule_status read_fixed(frl_names *out, hid_t attribute, hid_t type, int64_t count) {
    int64_t size = (int64_t)H5Tget_size(type);
    char *texts = frl_allocate(out->text.context, count * size + 1, 1);
    if (!texts) return FERRULE_E_MEMORY;
    ferrule_status status = H5Aread(attribute, type, texts) < 0 ? FERRULE_E_FORMAT : FERRULE_OK;
    for (char *at = texts; at < texts + count * size && !status; at += size) {
        char next = at[size];
        at[size] = '\0';
        status = frl_names_add(out, at);
        at[size] = next;
    }
    frl_release(out->text.context, texts);
    return status;
}

ferrule_status frl_hdf5_texts(frl_names *out, const frl_hdf5 *file, const char *group,
                              const char *name) {
    htri_t exists = H5Aexists_by_name(file->file, group, name, file->links);
    if (exists <= 0) return exists < 0 ? refuse(group) : FERRULE_OK;
    hid_t attribute = H5Aopen_by_name(file->file, group, name, H5P_DEFAULT, file->links);
    hid_t type = H5Aget_type(attribute), space = H5Aget_space(attribute);
    int64_t count = H5Sget_simple_extent_npoints(space), size = (int64_t)H5Tget_size(type);
    // An empty list is stored as numbers.
    ferrule_status status = count == 0 ? FERRULE_OK : FERRULE_E_FORMAT;
    if (count > 0 && size > 0 && count <= file->bytes->length / size &&
        H5Tget_class(type) == H5T_STRING)
        status =
            (H5Tis_variable_str(type) > 0 ? read_varying : read_fixed)(out, attribute, type, count);
    H5Sclose(space);
    H5Tclose(type);
    H5Aclose(attribute);
    return status == FERRULE_E_FORMAT ? refuse(name) : status;
}

typedef struct {
    frl_names *names;
    ferrule_status status;
} listing;

static herr_t list_member(hid_t group, const char *name, const H5L_info_t *link, void *user) {
    (void)group, (void)link;
    listing *list = user;
    list->status = frl_names_add(list->names, name);
    return list->status ? 1 : 0;
}

ferrule_status frl_hdf5_members(frl_names *out, const frl_hdf5 *file, const char *group) {
    listing list = {out};
    if (frl_hdf5_has(file, group) &&
        H5Literate_by_name(file->file, group, H5_INDEX_NAME, H5_ITER_INC, NULL, list_member, &list,
                           file->links) < 0)
        return refuse(group);
    return list.status;
}

// What keeps an array from being read with the library alone, or NULL.
static const char *find_obstacle(hid_t array) {
    hid_t creation = H5Dget_create_plist(array), type = H5Dget_type(array);
    const char *obstacle = NULL;
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        H5Z_filter_t filter =
            H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL);
        if (filter != H5Z_FILTER_DEFLATE && filter != H5Z_FILTER_SHUFFLE &&
            filter != H5Z_FILTER_FLETCHER32)
            obstacle = "is packed by a filter other than gzip";
    }
    if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) != 0)
        obstacle = "lies in another file";
    if ((H5Tget_class(type) != H5T_FLOAT && H5Tget_class(type) != H5T_INTEGER) ||
        H5Tget_size(type) > sizeof(double))
        obstacle = "is not of plain numbers";
    H5Tclose(type);
    H5Pclose(creation);
    return obstacle;
}

// Close `*array` even if this fails.
static ferrule_status open_array(hid_t *array, ferrule_shape *shape, const frl_hdf5 *file,
                                 const char *path) {
    *array = H5Dopen2(file->file, path, file->links);
    if (*array < 0)
        return frl_fail(FERRULE_E_FORMAT,
                        "the array '%.200s' is missing, damaged or in another file; save the "
                        "model again",
                        path);
    const char *obstacle = find_obstacle(*array);
    if (obstacle)
        return frl_fail(FERRULE_E_FORMAT, "the array '%.200s' %s; save the model again with Keras",
                        path, obstacle);
    hid_t space = H5Dget_space(*array);
    hsize_t sizes[H5S_MAX_RANK] = {0};
    int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    bool is_sound =
        rank >= 0 && rank <= FERRULE_MAX_RANK && H5Sget_simple_extent_npoints(space) > 0;
    H5Sclose(space);
    *shape = (ferrule_shape){is_sound ? rank : 0};
    for (int axis = 0; axis < shape->rank; axis++) shape->sizes[axis] = (int64_t)sizes[axis];
    return is_sound && !frl_shape_check(shape, false) ? FERRULE_OK : refuse(path);
}

ferrule_status frl_hdf5_shape(ferrule_shape *out, const frl_hdf5 *file, const char *path) {
    hid_t array = H5I_INVALID_HID;
    ferrule_status status = open_array(&array, out, file, path);
    H5Dclose(array);
    return status;
}

ferrule_status frl_hdf5_read(const frl_tensor *out, const frl_hdf5 *file, const char *path) {
    hid_t array = H5I_INVALID_HID;
    ferrule_shape shape;
    ferrule_status status = open_array(&array, &shape, file, path);
    hid_t type = out->dtype == FERRULE_FLOAT64 ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT;
    if (!status && (frl_shape_count(&shape) != frl_tensor_count(out) ||
                    H5Dread(array, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out->data) < 0))
        status = refuse(path);
    H5Dclose(array);
    return status;
}
