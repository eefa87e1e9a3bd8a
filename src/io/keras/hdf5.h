// Reading an HDF5 file that is in memory. Nothing is printed, and nothing outside those bytes is
// reached: no external link or storage is followed, and no filter plugin loaded.
#ifndef FRL_IO_KERAS_HDF5_H
#define FRL_IO_KERAS_HDF5_H

#include "base/names.h"
#include "io/input.h"
#include "tensor/tensor.h"

typedef struct {
    const frl_text *bytes; // NULL unless it is open.
    int64_t file, links;

    // The library's settings, which closing restores.
    int (*report)(int64_t stack, void *user);
    void *report_user;
    unsigned plugins;
} frl_hdf5;

static inline bool frl_hdf5_recognize(const frl_text *bytes) {
    return frl_starts_with(bytes, "\x89HDF\r\n\x1A\n", 8);
}

// The bytes must outlast the file, which must be closed even if this fails.
ferrule_status frl_hdf5_open(frl_hdf5 *file, const frl_text *bytes);
void frl_hdf5_close(frl_hdf5 *file);

bool frl_hdf5_has(const frl_hdf5 *file, const char *path);

// These append the texts of a group's attribute, or the names of its members in the order of their
// bytes. What is absent has none.
ferrule_status frl_hdf5_texts(frl_names *out, const frl_hdf5 *file, const char *group,
                              const char *attribute);
ferrule_status frl_hdf5_members(frl_names *out, const frl_hdf5 *file, const char *group);

ferrule_status frl_hdf5_shape(ferrule_shape *out, const frl_hdf5 *file, const char *path);

// Fills a float32 or float64 tensor from an array of as many numbers.
ferrule_status frl_hdf5_read(const frl_tensor *out, const frl_hdf5 *file, const char *path);

#endif
