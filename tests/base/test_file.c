// Reading files, and replacing them so that they are never seen half written.
#include "support/support.h"

#include "base/file.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void expect_holds(const char *path, const char *expected) {
    frl_text text = {0};
    EXPECT_OK(frl_file_read(&text, path));
    assert_string_equal(text.chars, expected);
    frl_text_free(&text);
}

static ferrule_status replace(const char *path, const char *text) {
    frl_output output;
    ferrule_status status = frl_output_open(&output, path);
    if (status) return status;
    frl_output_write(&output, text, strlen(text));
    return frl_output_commit(&output);
}

static bool exists(const char *name) {
    return access(temporary_path(name).chars, F_OK) == 0;
}

static int wait_for(pid_t child) {
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

TEST(a_file_changes_only_when_it_is_committed) {
    path_text path = temporary_file("a", "old", 3);
    frl_output output;
    EXPECT_OK(frl_output_open(&output, path.chars));
    frl_output_write(&output, "new", 3);
    expect_holds(path.chars, "old");
    frl_output_abandon(&output);
    EXPECT_OK(frl_output_check(path.chars));
    expect_holds(path.chars, "old");
    assert_false(exists("a.partial"));
    EXPECT_OK(replace(path.chars, "new"));
    expect_holds(path.chars, "new");
    assert_false(exists("a.partial"));
}

TEST(a_killed_writer_leaves_the_old_file_and_no_obstacle) {
    path_text path = temporary_file("b", "old", 3);
    pid_t child = fork();
    if (child == 0) {
        frl_output output;
        if (!frl_output_open(&output, path.chars)) frl_output_write(&output, "long and half", 13);
        _exit(raise(SIGKILL));
    }
    assert_true(WIFSIGNALED(wait_for(child)) && exists("b.partial"));
    expect_holds(path.chars, "old");
    EXPECT_OK(replace(path.chars, "new"));
    expect_holds(path.chars, "new");
}

TEST(a_write_that_fails_leaves_the_old_file) {
    path_text path = temporary_file("c", "old", 3);
    pid_t child = fork();
    if (child == 0) {
        bool limited = signal(SIGXFSZ, SIG_IGN) != SIG_ERR &&
                       setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, 4}) == 0;
        _exit(limited && replace(path.chars, "too long") == FERRULE_E_SYSTEM ? 0 : 1);
    }
    assert_int_equal(wait_for(child), 0);
    expect_holds(path.chars, "old");
    assert_false(exists("c.partial"));
}

TEST(rival_writers_never_mix_their_bytes) {
    static const char *const texts[] = {"aaaa", "bbbbbbbb"};
    path_text path = temporary_file("d", texts[0], 4);
    pid_t child = fork();
    bool sound = true;
    for (int round = 0; round < 20; round++) {
        frl_text text = {0};
        sound &= !replace(path.chars, texts[child == 0]) && !frl_file_read(&text, path.chars) &&
                 (strcmp(text.chars, texts[0]) == 0 || strcmp(text.chars, texts[1]) == 0);
        frl_text_free(&text);
    }
    if (child == 0) _exit(!sound);
    assert_int_equal(wait_for(child), 0);
    assert_true(sound);
}

// Root may write anything, so its child becomes someone else.
static bool holds_for_ordinary_user(bool (*holds)(void)) {
    path_text folder = temporary_path("open");
    (void)mkdir(folder.chars, 0777);
    assert_int_equal(chmod(folder.chars, 0777), 0);
    pid_t child = fork();
    if (child == 0)
        _exit(chdir(folder.chars) != 0 || (!getuid() && setuid(65534) != 0) || !holds());
    return wait_for(child) == 0;
}

static bool replaces_read_only_leftover(void) {
    return close(open("f.partial", O_CREAT | O_WRONLY, 0444)) == 0 && !replace("f", "new") &&
           access("f.partial", F_OK) != 0;
}

static bool refuses_read_only_folder(void) {
    return mkdir("shut", 0555) == 0 && frl_output_check("shut/g") == FERRULE_E_SYSTEM &&
           strstr(ferrule_last_error(), "shut/g': Permission denied");
}

TEST(a_read_only_leftover_is_no_obstacle_but_a_read_only_folder_is) {
    assert_true(holds_for_ordinary_user(replaces_read_only_leftover));
    assert_true(holds_for_ordinary_user(refuses_read_only_folder));
}

TEST(a_check_finds_a_full_disk_and_leaves_a_pipe_unopened) {
    path_text path = temporary_path("h"), queue = temporary_path("queue");
    assert_int_equal(mkfifo(queue.chars, 0600), 0);
    pid_t child = fork();
    if (child == 0) {
        alarm(300); // With no reader, opening would never end.
        bool limited = signal(SIGXFSZ, SIG_IGN) != SIG_ERR &&
                       setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0;
        _exit(!limited || !frl_output_check(path.chars) || frl_output_check(queue.chars));
    }
    assert_int_equal(wait_for(child), 0);
    assert_false(exists("h.partial"));
}

TEST(a_link_and_a_private_mode_are_kept) {
    path_text path = temporary_file("e", "old", 3), link = temporary_path("link");
    struct stat about;
    assert_true(chmod(path.chars, 0600) == 0 && symlink(path.chars, link.chars) == 0);
    EXPECT_OK(replace(link.chars, "new"));
    expect_holds(path.chars, "new");
    assert_true(lstat(link.chars, &about) == 0 && S_ISLNK(about.st_mode));
    assert_true(stat(path.chars, &about) == 0 && (about.st_mode & 0777) == 0600);
}

TEST(a_refusal_names_the_path_and_the_cause) {
    frl_text text = {0};
    EXPECT_ERROR("absent", frl_file_read(&text, temporary_path("no").chars), FERRULE_E_SYSTEM,
                 "no': No such file");
    EXPECT_ERROR("folder", frl_file_read(&text, temporary_path("").chars), FERRULE_E_SYSTEM,
                 "Is a directory");
    EXPECT_ERROR("no folder", replace(temporary_path("no/f").chars, ""), FERRULE_E_SYSTEM,
                 "no/f': No such file");
    EXPECT_ERROR("onto folder", replace(temporary_path("").chars, ""), FERRULE_E_SYSTEM,
                 "Is a directory");
    assert_int_equal(mkdir(temporary_path("i.partial").chars, 0700), 0);
    EXPECT_ERROR("obstacle", replace(temporary_path("i").chars, ""), FERRULE_E_SYSTEM,
                 "i.partial' is in the way");
    EXPECT_ERROR("no name", replace("", ""), FERRULE_E_SYSTEM, "cannot write ''");
    frl_text_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_changes_only_when_it_is_committed),
        cmocka_unit_test(a_killed_writer_leaves_the_old_file_and_no_obstacle),
        cmocka_unit_test(a_write_that_fails_leaves_the_old_file),
        cmocka_unit_test(rival_writers_never_mix_their_bytes),
        cmocka_unit_test(a_read_only_leftover_is_no_obstacle_but_a_read_only_folder_is),
        cmocka_unit_test(a_check_finds_a_full_disk_and_leaves_a_pipe_unopened),
        cmocka_unit_test(a_link_and_a_private_mode_are_kept),
        cmocka_unit_test(a_refusal_names_the_path_and_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
