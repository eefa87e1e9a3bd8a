// The parts are JSON, and option text for opening it. The JSON is a configuration, or else lists
// what a valid HDF5 file is to hold, so that our code is reached rather than that library's:
//
//   {"arrays": {PATH: SHAPE}, "attributes": {GROUP: {NAME: TEXT, a list of them, or an object}}}
//
// With "config" and "metadata" beside those, the three make a .keras archive.
#include "fuzz/harness.h"

#include <hdf5.h>

enum { MOST_VALUES = 1 << 14, MOST_AXES = FERRULE_MAX_RANK + 1, MOST_TEXTS = 256 };

static void add_array(hid_t file, hid_t links, const char *path, const json_t *shape) {
    static float values[MOST_VALUES];
    for (int i = 0; i < MOST_VALUES && values[MOST_VALUES - 1] == 0; i++) values[i] = 1;
    hsize_t sizes[MOST_AXES];
    double count = 1;
    int rank = (int)frl_min((int64_t)json_array_size(shape), MOST_AXES);
    for (int axis = 0; axis < rank; axis++) {
        json_int_t size = json_integer_value(json_array_get(shape, (size_t)axis));
        sizes[axis] = (hsize_t)frl_clamp(size, 0, INT32_MAX);
        count *= (double)sizes[axis];
    }
    if (count > 0x1p50) return;
    hid_t space = H5Screate_simple(rank, sizes, NULL);
    hid_t array = H5Dcreate2(file, path, H5T_NATIVE_FLOAT, space, links, H5P_DEFAULT, H5P_DEFAULT);
    // A larger one is declared, but not held.
    if (count <= MOST_VALUES)
        H5Dwrite(array, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values);
    H5Dclose(array);
    H5Sclose(space);
}

static void add_attribute(hid_t file, const char *group, const char *name, json_t *given) {
    json_t *value =
        json_is_object(given) ? frl_json_as_string(json_incref(given)) : json_incref(given);
    const char *texts[MOST_TEXTS] = {json_string_value(value)};
    hsize_t count = texts[0] ? 1 : (hsize_t)frl_min((int64_t)json_array_size(value), MOST_TEXTS);
    for (size_t i = 0; i < count && json_is_array(value); i++)
        texts[i] = json_string_value(json_array_get(value, i));
    hid_t type = H5Tcopy(H5T_C_S1), space = H5Screate_simple(1, &count, NULL);
    bool is_fixed = count == 1 && texts[0] && strlen(texts[0]) % 2; // Files have either kind.
    H5Tset_size(type, is_fixed ? strlen(texts[0]) : H5T_VARIABLE);
    hid_t attribute =
        H5Acreate_by_name(file, group, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Awrite(attribute, type, is_fixed ? (const void *)texts[0] : texts);
    H5Aclose(attribute);
    H5Sclose(space);
    H5Tclose(type);
    json_decref(value);
}

// What HDF5 refuses, such as a path that is used twice, is left out.
static frl_text hdf5_of(json_t *listing) {
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), links = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_fapl_core(access, 1 << 16, false);
    H5Pset_create_intermediate_group(links, 1);
    hid_t file = H5Fcreate(temporary_path("image").chars, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    const char *path = NULL, *name = NULL;
    json_t *item = NULL, *value = NULL;
    json_object_foreach(json_object_get(listing, "arrays"), path, item) {
        add_array(file, links, path, item);
    }
    json_object_foreach(json_object_get(listing, "attributes"), path, item) {
        H5Gclose(H5Gcreate2(file, path, links, H5P_DEFAULT, H5P_DEFAULT));
        json_object_foreach(item, name, value) add_attribute(file, path, name, value);
    }
    H5Fflush(file, H5F_SCOPE_LOCAL);
    frl_text bytes = {.length = H5Fget_file_image(file, NULL, 0)};
    EXPECT(bytes.length > 0, "cannot make an HDF5 file");
    EXPECT_OK(frl_reserve(NULL, &bytes.chars, &bytes.capacity, bytes.length + 1, 1));
    H5Fget_file_image(file, bytes.chars, (size_t)bytes.length);
    H5Fclose(file);
    H5Pclose(links);
    H5Pclose(access);
    return bytes;
}

static path_text file_of_listing(json_t *listing) {
    static const char *const names[] = {"metadata.json", "config.json", "model.weights.h5"};
    frl_text members[] = {{0}, {0}, hdf5_of(listing)};
    (void)frl_json_write(&members[0], json_incref(json_object_get(listing, "metadata")));
    (void)frl_json_write(&members[1], json_incref(json_object_get(listing, "config")));
    path_text path = members[1].length ? archive_holding(names, members, COUNT(names))
                                       : file_holding("model.h5", &members[2]);
    for (size_t i = 0; i < COUNT(members); i++) frl_text_free(&members[i]);
    return path;
}

bool fuzz_keras(const fuzz_input *input) {
    const frl_text *text = &input->parts[0];
    if (!text->length || text->chars[0] != '{') return false; // It might be HDF5.
    json_t *listing = json_loadb(text->chars, (size_t)text->length, 0, NULL);
    path_text path = json_object_get(listing, "arrays") ? file_of_listing(listing)
                                                        : file_holding("model.json", text);
    json_decref(listing);
    return use_model(input, open_once(input, path, options_in(input, 1)), "");
}
