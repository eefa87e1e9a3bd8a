// Each call by which a job writes, syncs, renames or closes a file fails in turn, or is its last.
#include "files.h"
#include "support/models.h"

#include <dirent.h>
#include <errno.h>
#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef enum { FAILS_ONCE, STAYS_FULL, KILLS } fault;

static struct {
    int64_t calls, failing_call; // Counted from 1.
    fault kind;
    bool is_full;  // The next write finds no room.
    bool has_lost; // A call has failed without which some bytes are not in their place.
} disk;

static bool fails(void) {
    if (++disk.calls != disk.failing_call) return false;
    if (disk.kind == KILLS) (void)raise(SIGKILL);
    errno = EIO;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names.
ssize_t __real_write(int descriptor, const void *bytes, size_t count);
ssize_t __wrap_write(int descriptor, const void *bytes, size_t count);
int __real_rename(const char *from, const char *to);
int __wrap_rename(const char *from, const char *to);
int __real_close(int descriptor);
int __wrap_close(int descriptor);
int __wrap_fsync(int descriptor);

// As a disk fills, it takes a part of the bytes and then refuses the rest.
ssize_t __wrap_write(int descriptor, const void *bytes, size_t count) {
    if (disk.is_full) {
        disk.is_full = disk.kind == STAYS_FULL;
        errno = ENOSPC;
        return -1;
    }
    if (!fails()) return __real_write(descriptor, bytes, count);
    disk.is_full = disk.has_lost = true;
    return __real_write(descriptor, bytes, count / 2);
}

// Not every file system can sync a folder. No power is cut here, so nothing need reach the disk.
int __wrap_fsync(int descriptor) {
    struct stat about;
    bool is_file = fstat(descriptor, &about) == 0 && S_ISREG(about.st_mode);
    if (!fails()) return 0;
    disk.has_lost = is_file;
    return -1;
}

int __wrap_rename(const char *from, const char *to) {
    if (!fails()) return __real_rename(from, to);
    disk.has_lost = true;
    return -1;
}

// By then a file has been synced, or is not wanted.
int __wrap_close(int descriptor) {
    int result = __real_close(descriptor);
    return fails() ? -1 : result;
}
// NOLINTEND(bugprone-reserved-identifier)

static test_witness witness;
static ferrule_data *table;
static ferrule_model *trained;

static ferrule_status save_model(const char *path) {
    return ferrule_model_save(trained, path);
}

static ferrule_status save_predictions(const char *path) {
    return ferrule_predictions_save(trained, table, path);
}

static ferrule_status save_onnx(const char *path) {
    return ferrule_model_save_onnx(trained, path);
}

// Goes on from the checkpoint, if there is one.
static ferrule_status train(const char *path) {
    ferrule_model *model = NULL;
    ferrule_trainer *trainer = NULL;
    ferrule_status status = access(path, F_OK) == 0
                                ? ferrule_model_load(&model, witness.context, path, NULL)
                                : load_description(&model, witness.context, table_network);
    if (!status)
        status = ferrule_trainer_new(&trainer, model, table,
                                     "epochs=2, batch=6, resume=true, checkpoint=%s, "
                                     "checkpoint_steps=1, keep_last=2, keep_best=true",
                                     path);
    if (!status)
        status = ferrule_trainer_record(trainer, NULL,
                                        "report=page.html, log=log.jsonl, statistics=false, "
                                        "steps=1, refresh_seconds=1e9");
    while (!status && !ferrule_trainer_done(trainer)) status = ferrule_trainer_step(trainer);
    ferrule_trainer_free(trainer);
    ferrule_model_free(model);
    return status;
}

static int is_listed(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static void expect_whole_lines(const char *text) {
    for (const char *end; *text; text = end + 1) {
        end = strchr(text, '\n');
        json_t *record = end ? json_loadb(text, (size_t)(end - text), 0, NULL) : NULL;
        EXPECT(record, "the log has a broken line: %s", text);
        json_decref(record);
    }
}

// The names and the bytes of the files, each of which must be whole. A record holds the time, so
// only its name counts.
static frl_text take_stock(bool removes) {
    struct dirent **entries = NULL;
    int count = scandir(".", &entries, is_listed, alphasort);
    frl_text stock = {0};
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name, *suffix = strrchr(name, '.');
        frl_text bytes = bytes_of(name);
        uint64_t hash = 0;
        if (strcmp(suffix, ".jsonl") == 0) {
            expect_whole_lines(bytes.chars);
        } else if (strcmp(suffix, ".html") == 0) {
            EXPECT(strstr(bytes.chars, "</html>"), "the page is cut off");
        } else {
            for (int64_t at = 0; at < bytes.length; at++)
                hash = hash * 31 + (uint8_t)bytes.chars[at];
        }
        ferrule_model *model = NULL;
        if (strcmp(suffix, ".model") == 0) EXPECT_OK(ferrule_model_load(&model, NULL, name, NULL));
        ferrule_model_free(model);
        frl_text_format(&stock, "%s %llx\n", name, (unsigned long long)hash);
        frl_text_free(&bytes);
        if (removes) assert_int_equal(unlink(name), 0);
        free(entries[i]);
    }
    free((void *)entries);
    frl_text_append(&stock, "");
    return stock;
}

typedef struct {
    const char *path;
    ferrule_status (*run)(const char *path);
} trial;

static int lowest_free_descriptor(void) {
    int descriptor = dup(STDIN_FILENO);
    __real_close(descriptor);
    return descriptor;
}

static void run_to_fault(const trial *row, fault kind, int64_t call) {
    pid_t child = kind == KILLS ? fork() : 0;
    int ending = 0, descriptor = lowest_free_descriptor();
    if (child) {
        EXPECT(waitpid(child, &ending, 0) == child && WIFSIGNALED(ending), "it was not killed");
        return;
    }
    disk.calls = 0;
    disk.failing_call = call;
    disk.kind = kind;
    disk.has_lost = false;
    witness.log[0] = '\0';
    ferrule_status status = row->run(row->path);
    if (kind == KILLS) _exit(0);
    disk.failing_call = 0;
    disk.is_full = false;
    // A record is given up with a warning.
    bool is_told = strstr(status ? ferrule_last_error() : witness.log, "cannot write '");
    EXPECT(is_told == disk.has_lost && (!status || (status == FERRULE_E_SYSTEM && is_told)),
           "call %lld gave status %d: %s", (long long)call, (int)status, ferrule_last_error());
    EXPECT(lowest_free_descriptor() == descriptor, "call %lld left a file open", (long long)call);
}

static void loses_nothing(void **state) {
    const trial *row = *state;
    bool replaces = row->run != train;
    disk.calls = 0;
    EXPECT_OK(row->run(row->path));
    int64_t calls = disk.calls;
    frl_text whole = take_stock(true);
    for (int64_t call = 1; call <= calls; call += is_long_form() ? 1 : 1 + calls / 16) {
        for (fault kind = FAILS_ONCE; kind <= KILLS; kind++) {
            if (replaces) temporary_file(row->path, "old", 3);
            frl_text before = take_stock(false);
            run_to_fault(row, kind, call);
            frl_text after = take_stock(false);
            EXPECT(kind == KILLS || !strstr(after.chars, ".partial"), "call %lld left:\n%s",
                   (long long)call, after.chars);
            EXPECT(!replaces || strstr(after.chars, before.chars) ||
                       strstr(after.chars, whole.chars),
                   "call %lld left neither the old file nor the new", (long long)call);
            EXPECT_OK(row->run(row->path));
            frl_text mended = take_stock(true);
            EXPECT(strcmp(mended.chars, whole.chars) == 0, "after call %lld, wanted\n%sbut got\n%s",
                   (long long)call, whole.chars, mended.chars);
            frl_text_free(&before);
            frl_text_free(&after);
            frl_text_free(&mended);
        }
    }
    frl_text_free(&whole);
    EXPECT(calls >= 4, "too few calls were seen");
    print_message("%s: %lld calls\n", row->path, (long long)calls);
}

int main(void) {
    static const trial trials[] = {
        {"saved.safetensors", save_model},
        {"answers.csv", save_predictions},
        {"answers.npz", save_predictions},
        {"exported.onnx", save_onnx},
        {"run.model", train},
    };
    witness_open(&witness);
    EXPECT_OK(new_fruit_table(&table, witness.context, 12));
    trained = model_of(witness.context, table_network);
    EXPECT_OK(ferrule_model_fit(trained, table, "epochs=1"));
    EXPECT(chdir(temporary_path("").chars) == 0, "cannot enter the temporary folder");
    int failures = run_rows(loses_nothing, trials, COUNT(trials), sizeof *trials);
    ferrule_model_free(trained);
    ferrule_data_free(table);
    witness_close(&witness);
    return failures;
}
