// Zip archives, through libzip.
#ifndef FRL_IO_ARCHIVE_H
#define FRL_IO_ARCHIVE_H

#include "base/file.h"
#include "base/folder.h"
#include "io/input.h"

typedef struct {
    struct zip *zip;
    struct zip_source *buffer; // Where an archive that is being made grows.
    int64_t size_bytes;
} frl_archive;

bool frl_archive_recognize(const frl_input *input);

// Adds the members to `names`, in order. The input must outlive the archive, and the archive must
// be closed even if this fails. Failures name the input's path.
ferrule_status frl_archive_open(frl_archive *archive, frl_names *names, frl_input *input);

// The same from bytes, which must outlive the archive. Failures name nothing.
ferrule_status frl_archive_open_bytes(frl_archive *archive, frl_names *names,
                                      const frl_text *bytes);

// What one member or all come to, by the sizes that it records. None is read past its own.
int64_t frl_archive_member_bytes(const frl_archive *archive, int64_t index);
double frl_archive_unpacked_bytes(const frl_archive *archive);

// Reads a member into an empty text, and checks it against its checksum.
ferrule_status frl_archive_read(frl_text *out, const frl_archive *archive, int64_t index);

// Opens a member as an input that messages call `name`, to be read in pieces. Close it with the
// second of these, even if the first fails.
ferrule_status frl_archive_open_member(frl_input *out, const frl_archive *archive, int64_t index,
                                       const ferrule_context *context, const char *name);
void frl_archive_close_member(frl_input *member);

// Starts a new archive, which must be closed even if this fails.
ferrule_status frl_archive_create(frl_archive *archive);

// Adds a member, uncompressed and with a fixed date. Its bytes must last until they are written.
ferrule_status frl_archive_add(frl_archive *archive, const char *name, const frl_text *bytes);
ferrule_status frl_archive_write(frl_output *output, frl_archive *archive);

void frl_archive_close(frl_archive *archive);

#endif
