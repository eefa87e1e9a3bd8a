#include "io/archive.h"

#include <zip.h>

enum {
    MOST_DEFLATE_RATIO = 1032,
    FIRST_DOS_DATE = 1 << 5 | 1, // 1 January 1980.
};

static ferrule_status refuse(zip_error_t *error) {
    int code = zip_error_code_zip(error);
    if (code == ZIP_ER_MEMORY) return frl_fail(FERRULE_E_MEMORY, "out of memory");
    return frl_fail(FERRULE_E_FORMAT,
                    "this zip archive is cut off, damaged or locked (%s); fetch or make it again",
                    zip_error_strerror(error));
}

bool frl_archive_recognize(const frl_input *input) {
    return frl_starts_with(&input->bytes, "PK\3\4", 4) ||
           frl_starts_with(&input->bytes, "PK\5\6", 4);
}

// A plain file is read where it lies, which spares a copy of it all.
static ferrule_status open_source(frl_archive *archive, const frl_input *input) {
    zip_error_t error;
    zip_error_init(&error);
    archive->size_bytes = frl_max(input->plain_size, input->bytes.length);
    zip_source_t *source = input->plain_size >= 0
                               ? zip_source_file_create(input->path, 0, -1, &error)
                               : zip_source_buffer_create(input->bytes.chars,
                                                          (uint64_t)input->bytes.length, 0, &error);
    if (source) archive->zip = zip_open_from_source(source, ZIP_RDONLY, &error);
    if (!archive->zip) zip_source_free(source);
    ferrule_status status = archive->zip ? FERRULE_OK : refuse(&error);
    zip_error_fini(&error);
    return status;
}

static ferrule_status open_and_list(frl_archive *archive, frl_names *names,
                                    const frl_input *input) {
    ferrule_status status = open_source(archive, input);
    for (int64_t i = 0; !status && i < zip_get_num_entries(archive->zip, 0); i++) {
        const char *name = zip_get_name(archive->zip, (uint64_t)i, 0);
        status = name ? frl_names_add(names, name) : refuse(zip_get_error(archive->zip));
    }
    return status;
}

ferrule_status frl_archive_open(frl_archive *archive, frl_names *names, frl_input *input) {
    *archive = (frl_archive){0};
    ferrule_status status = input->plain_size >= 0 ? FERRULE_OK : frl_input_load(input);
    if (status) return status;
    status = open_and_list(archive, names, input);
    return status ? frl_fail_in(status, "%s", input->path) : status;
}

ferrule_status frl_archive_open_bytes(frl_archive *archive, frl_names *names,
                                      const frl_text *bytes) {
    *archive = (frl_archive){0};
    return open_and_list(archive, names, &(frl_input){.plain_size = -1, .bytes = *bytes});
}

int64_t frl_archive_member_bytes(const frl_archive *archive, int64_t index) {
    zip_stat_t about;
    if (zip_stat_index(archive->zip, (uint64_t)index, 0, &about) != 0) return 0;
    return about.size > INT64_MAX ? INT64_MAX : (int64_t)about.size;
}

double frl_archive_unpacked_bytes(const frl_archive *archive) {
    double total = 0;
    for (int64_t i = 0; i < zip_get_num_entries(archive->zip, 0); i++)
        total += (double)frl_archive_member_bytes(archive, i);
    return total;
}

static ferrule_status refuse_size(void) {
    return frl_fail(FERRULE_E_FORMAT, "this zip archive is damaged, for the size that it records "
                                      "is not the true one; fetch or make it again");
}

static ferrule_status check_member(const zip_stat_t *about, int64_t archive_size) {
    bool deflated = about->comp_method == ZIP_CM_DEFLATE;
    if (!deflated && about->comp_method != ZIP_CM_STORE)
        return frl_fail(FERRULE_E_FORMAT,
                        "it is packed by zip method %d; make the archive again, stored or deflated",
                        about->comp_method);
    bool possible = about->comp_size <= (uint64_t)archive_size &&
                    about->size / (deflated ? MOST_DEFLATE_RATIO : 1) <= about->comp_size;
    return possible ? FERRULE_OK : refuse_size();
}

ferrule_status frl_archive_read(frl_text *out, const frl_archive *archive, int64_t index) {
    zip_stat_t about;
    if (zip_stat_index(archive->zip, (uint64_t)index, 0, &about) != 0)
        return refuse(zip_get_error(archive->zip));
    ferrule_status status = check_member(&about, archive->size_bytes);
    if (status) return status;
    // Room for the terminator, and for the read that finds the end and so checks the checksum.
    int64_t size = (int64_t)about.size;
    status = frl_reserve(out->context, &out->chars, &out->capacity, size + 2, 1);
    if (status) return status;
    zip_file_t *member = zip_fopen_index(archive->zip, (uint64_t)index, 0);
    if (!member) return refuse(zip_get_error(archive->zip));
    for (int64_t count = 1; count > 0 && out->length <= size;) {
        count = zip_fread(member, out->chars + out->length, (uint64_t)(size + 1 - out->length));
        if (count < 0) status = refuse(zip_file_get_error(member));
        out->length += frl_max(count, 0);
    }
    out->chars[out->length] = '\0';
    zip_fclose(member);
    return status || out->length == size ? status : refuse_size();
}

static ferrule_status pull_member(int64_t *count, frl_input *input, void *to, int64_t room) {
    *count = zip_fread(input->user, to, (uint64_t)room);
    ferrule_status status = *count < 0 ? refuse(zip_file_get_error(input->user)) : FERRULE_OK;
    if (!status && (*count > input->promised_bytes || (*count == 0 && input->promised_bytes)))
        status = refuse_size();
    input->promised_bytes -= *count;
    return status ? frl_fail_in(status, "%s", input->path) : status;
}

ferrule_status frl_archive_open_member(frl_input *out, const frl_archive *archive, int64_t index,
                                       const ferrule_context *context, const char *name) {
    *out =
        (frl_input){context, name, .plain_size = -1, .bytes.context = context, .pull = pull_member};
    zip_stat_t about;
    ferrule_status status = zip_stat_index(archive->zip, (uint64_t)index, 0, &about) != 0
                                ? refuse(zip_get_error(archive->zip))
                                : check_member(&about, archive->size_bytes);
    if (!status) {
        out->promised_bytes = (int64_t)about.size;
        out->user = zip_fopen_index(archive->zip, (uint64_t)index, 0);
        if (!out->user) status = refuse(zip_get_error(archive->zip));
    }
    return status ? frl_fail_in(status, "%s", name) : status;
}

void frl_archive_close_member(frl_input *member) {
    if (member->user) zip_fclose(member->user);
    frl_input_close(member);
}

// An archive in memory can fail in no other way.
static ferrule_status run_out(void) {
    return frl_fail(FERRULE_E_MEMORY, "out of memory while making a zip archive");
}

ferrule_status frl_archive_create(frl_archive *archive) {
    *archive = (frl_archive){.buffer = zip_source_buffer_create(NULL, 0, 0, NULL)};
    if (archive->buffer) archive->zip = zip_open_from_source(archive->buffer, ZIP_TRUNCATE, NULL);
    if (!archive->zip) return run_out();
    zip_source_keep(archive->buffer); // Closing the zip would free it.
    return FERRULE_OK;
}

ferrule_status frl_archive_add(frl_archive *archive, const char *name, const frl_text *bytes) {
    zip_source_t *source =
        zip_source_buffer(archive->zip, bytes->chars, (uint64_t)bytes->length, 0);
    int64_t index = source ? zip_file_add(archive->zip, name, source, ZIP_FL_ENC_UTF_8) : -1;
    if (index < 0) zip_source_free(source);
    bool added = index >= 0 &&
                 zip_set_file_compression(archive->zip, (uint64_t)index, ZIP_CM_STORE, 0) == 0 &&
                 zip_file_set_dostime(archive->zip, (uint64_t)index, 0, FIRST_DOS_DATE, 0) == 0;
    return added ? FERRULE_OK : run_out();
}

ferrule_status frl_archive_write(frl_output *output, frl_archive *archive) {
    if (zip_close(archive->zip) != 0) return run_out();
    archive->zip = NULL;
    if (zip_source_open(archive->buffer) != 0) return run_out();
    char chunk[16384];
    int64_t count = 0;
    while ((count = zip_source_read(archive->buffer, chunk, sizeof chunk)) > 0)
        frl_output_write(output, chunk, (size_t)count);
    zip_source_close(archive->buffer);
    return count < 0 ? run_out() : output->status;
}

void frl_archive_close(frl_archive *archive) {
    if (archive->zip) zip_discard(archive->zip);
    zip_source_free(archive->buffer);
}
