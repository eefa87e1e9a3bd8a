#include "support/shell.h"

#include "base/file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

char *read_text(const char *path) {
    frl_text text = {0};
    EXPECT_OK(frl_file_read(&text, path));
    char *copy = strdup(frl_text_string(&text));
    frl_text_free(&text);
    EXPECT(copy, "out of memory");
    return copy;
}

// So that Open MPI runs as root, and more ranks than there are cores, and wastes no time.
static void prepare_mpirun(void) {
    static const char *const settings[][2] = {
        {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
        {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
        {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
        {"OMPI_MCA_pml", "ob1"},
        {"OMPI_MCA_odls_base_sigkill_timeout", "0"},
    };
    for (size_t i = 0; i < COUNT(settings); i++) setenv(settings[i][0], settings[i][1], 0);
}

pid_t shell_start(const char *command, int out_descriptor, int err_descriptor) {
    path_text out = temporary_file(".out", "", 0), err = temporary_file(".err", "", 0);
    path_text folder = temporary_path("");
    prepare_mpirun();
    pid_t process = fork();
    EXPECT(process >= 0, "cannot start %s", command);
    if (process) return process;
    (void)signal(SIGHUP, SIG_DFL); // Whatever the test runner ignores.
    if (dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) >= 0 &&
        dup2(out_descriptor < 0 ? open(out.chars, O_WRONLY) : out_descriptor, STDOUT_FILENO) >= 0 &&
        dup2(err_descriptor < 0 ? open(err.chars, O_WRONLY) : err_descriptor, STDERR_FILENO) >= 0 &&
        chdir(folder.chars) == 0)
        execl("/bin/sh", "sh", "-ec", "PATH=$1:$PATH; eval \"$2\"", "sh", BUILD_FOLDER, command,
              (char *)NULL);
    _exit(127);
}

outcome shell_finish(pid_t process) {
    static char *out, *err;
    static json_t *results;
    int status = 0;
    EXPECT(waitpid(process, &status, 0) == process, "cannot wait for a command");
    free(out);
    free(err);
    json_decref(results);
    out = read_text(temporary_path(".out").chars);
    err = read_text(temporary_path(".err").chars);
    size_t start = strlen(out) - (*out != '\0');
    while (start > 0 && out[start - 1] != '\n') start--;
    results = json_loads(out + start, 0, NULL);
    // A sanitizer exits with 1, as the tool's own failures do.
    EXPECT(!strstr(err, "Sanitizer") && !strstr(err, "runtime error"), "%s", err);
    return (outcome){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out, err,
                     results};
}

static outcome run(bool must_succeed, const char *format, va_list arguments) {
    static char command[1 << 16];
    EXPECT(vsnprintf(command, sizeof command, format, arguments) < (int)sizeof command,
           "the command is too long: %s", format);
    outcome done = shell_finish(shell_start(command, -1, -1));
    EXPECT(!must_succeed || done.status == 0, "%s\ngave status %d:\n%s", command, done.status,
           done.err);
    return done;
}

outcome shell(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    outcome done = run(false, format, arguments);
    va_end(arguments);
    return done;
}

outcome shell_ok(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    outcome done = run(true, format, arguments);
    va_end(arguments);
    return done;
}

double result_number(outcome done, const char *path) {
    const json_t *value = done.results;
    for (const char *at = path; *at; at += *at == '.') {
        char name[64];
        int length = (int)strcspn(at, ".");
        snprintf(name, sizeof name, "%.*s", length, at);
        value = json_object_get(value, name);
        at += length;
    }
    EXPECT(json_is_number(value), "there is no number '%s' in:\n%s", path, done.out);
    return json_number_value(value);
}
