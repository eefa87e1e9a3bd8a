// The tool as seen from a terminal: the progress bar, stopping it, and text that it must not obey.
#include "cli/tables.h"

#include "base/unicode.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define TRAIN "ferrule train small.json --data parcels.csv --batch 1 --holdout 0.2 --seed 3"

typedef struct {
    int master, slave;
    char shown[1 << 16];
    size_t length;
} terminal;

static void terminal_open(terminal *screen, unsigned short width) {
    screen->master = posix_openpt(O_RDWR | O_NOCTTY);
    EXPECT(screen->master >= 0 && grantpt(screen->master) == 0 && unlockpt(screen->master) == 0,
           "cannot make a terminal");
    screen->slave = open(ptsname(screen->master), O_RDWR | O_NOCTTY);
    EXPECT(ioctl(screen->slave, TIOCSWINSZ, &(struct winsize){24, width}) == 0, "cannot size it");
    screen->length = 0;
    screen->shown[0] = '\0';
}

static pid_t terminal_start(const terminal *screen, const char *command) {
    pid_t process = shell_start(command, -1, screen->slave);
    close(screen->slave);
    return process;
}

// Reads until `wanted` shows or, if that is NULL, the command has ended. Keeps the latest text.
static void terminal_read(terminal *screen, const char *wanted) {
    while (!wanted || !strstr(screen->shown, wanted)) {
        if (screen->length > sizeof screen->shown / 2) {
            memmove(screen->shown, screen->shown + screen->length - 1024, 1024 + 1);
            screen->length = 1024;
        }
        ssize_t count = read(screen->master, screen->shown + screen->length, 4096);
        EXPECT(count > 0 || !wanted, "\"%s\" never showed in:\n%s", wanted, screen->shown);
        if (count <= 0) break;
        screen->length += (size_t)count;
        screen->shown[screen->length] = '\0';
    }
}

static outcome terminal_finish(terminal *screen, pid_t process) {
    terminal_read(screen, NULL);
    close(screen->master);
    return shell_finish(process);
}

static terminal screen;

TEST(the_bar_shows_loss_speed_and_time_left_within_the_width) {
    static const unsigned short widths[] = {200, 80, 40};
    for (size_t i = 0; i < COUNT(widths); i++) {
        terminal_open(&screen, widths[i]);
        outcome done = terminal_finish(
            &screen, terminal_start(&screen, "TERM=xterm " TRAIN " --epochs 2 --json"));
        EXPECT_NEAR("the results stay apart", result_number(done, "epochs"), 2, 0);
        char *bar = strstr(screen.shown, "\repoch 2/2 ");
        EXPECT(bar, "no bar in:\n%s", screen.shown);
        EXPECT_CONTAINS(bar, "\r\033[Kepoch 2/2  loss "); // The epoch's line replaces the bar.
        bar[strcspn(bar, "\033")] = '\0';
        EXPECT(strlen(bar + 1) < widths[i], "too wide for %d columns: %s", widths[i], bar);
        static const char *const parts[] = {"loss ", " [=", " examples/s ", " left"};
        for (size_t j = 0; j < (widths[i] >= 80 ? COUNT(parts) : 1); j++)
            EXPECT_CONTAINS(bar, parts[j]);
    }
}

TEST(a_dumb_terminal_gets_plain_lines) {
    terminal_open(&screen, 80);
    terminal_finish(&screen, terminal_start(&screen, "TERM=dumb " TRAIN " --epochs 2"));
    EXPECT_CONTAINS(screen.shown, "epoch 2/2  loss ");
    EXPECT(!strchr(screen.shown, '\033'), "there are terminal codes in:\n%s", screen.shown);
}

TEST(a_stopped_run_resumes_to_the_same_bytes) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT(signals); i++) {
        terminal_open(&screen, 80);
        pid_t process =
            terminal_start(&screen, "export TERM=xterm; exec " TRAIN " --epochs 99999 --out parts");
        terminal_read(&screen, "\repoch 2/");
        EXPECT(kill(process, signals[i]) == 0, "cannot send signal %d", signals[i]);
        outcome done = terminal_finish(&screen, process);
        EXPECT(done.status == 128 + signals[i] && !done.out[0], "signal %d gave status %d",
               signals[i], done.status);
        EXPECT_CONTAINS(screen.shown, "saved 'parts'; add --resume");
        const char *count = strstr(screen.shown, "stopped after ");
        EXPECT(count, "no word of the stop in:\n%s", screen.shown);
        long epochs = strtol(count + strlen("stopped after "), NULL, 10) + 2;
        shell_ok("ferrule train --data parcels.csv --out parts --resume --epochs %ld\n" TRAIN
                 " --out whole --epochs %ld; cmp parts whole",
                 epochs, epochs);
    }
}

// An escape, a bell, a delete, a return, and the escape of 8 bits in UTF-8.
#define WILD "\033[2J\a\177\r\302\233"
#define WILD_JSON "\\u001b[2J\\u0007\\u007f\\r\\u009b"

static void write_wild_files(void) {
    static const char table[] = "\"x" WILD "\",\"k" WILD "\",\"y" WILD "\"\n"
                                "1,\"a" WILD "\",\"=1+1\"\n2,b,\"b\n" WILD "\"\n"
                                "3,\"a" WILD "\",\"=1+1\"\n4,b,\"b\n" WILD "\"\n";
    static const char named[] =
        "{\"layers\": [{\"type\": \"output\", \"name\": \"" WILD_JSON "\"}]}";
    static const char typed[] = "{\"layers\": [{\"type\": \"" WILD_JSON "\"}]}";
    static const char keras[] =
        "{\"class_name\": \"Sequential\", \"keras_version\": \"2.9" WILD_JSON "\", \"config\": "
        "[{\"class_name\": \"" WILD_JSON "\", \"config\": {\"name\": \"it\", "
        "\"batch_input_shape\": [null, 1]}}]}";
    temporary_file("wild.csv", table, sizeof table - 1);
    // Without plain rows too, it would be taken for binary data.
    shell_ok("(cat wild.csv; seq -f %%g,b,=1+1 900) >'t" WILD "\233.csv'");
    temporary_file("named.json", named, sizeof named - 1);
    temporary_file("typed.json", typed, sizeof typed - 1);
    temporary_file("keras.json", keras, sizeof keras - 1);
}

TEST(no_control_character_of_a_file_or_its_name_reaches_the_terminal) {
    static const struct {
        const char *command;
        int status;
        const char *shows;
    } cases[] = {
        {"train small.json --data \"$T\" --test \"$T\" --epochs 1 --out \"$M\" --log /dev/stdout",
         0, "saved m?[2J"},
        {"train --data \"$T\" --test \"$T\" --epochs 2 --out \"$M\" --resume --json", 0, "\\u009B"},
        {"train --data \"$T\" --out \"$T\"", 2, "'t?[2J"},
        {"eval \"$M\" --data \"$T\"", 0, "\\x1B[2J"},
        {"predict \"$M\" --data \"$T\"", 0, "probability_b??[2J"},
        {"predict \"$M\" --data \"$T\" --out /dev/stdout", 0, "probability_b??[2J"},
        {"predict \"$M\" --data \"$T\" --out \"p$W.csv\"", 0, "saved p?[2J"},
        {"predict \"$M\" --data parcels.csv", 1, "x?[2J"},
        {"summary \"$M\" --json", 0, "\\u007F"},
        {"convert \"$M\" \"c$W.safetensors\"", 0, "saved c?[2J"},
        {"convert \"$M\" \"c$W\"", 2, "'c?[2J"},
        {"summary named.json", 1, "?[2J"},
        {"summary typed.json", 1, "?[2J"},
        {"summary keras.json", 1, "?[2J"},
        {"summary \"absent$W\"", 1, "?[2J"},
        {"\"$W\"", 2, "?[2J"},
    };
    write_wild_files();
    for (size_t i = 0; i < COUNT(cases); i++) {
        char command[512];
        snprintf(command, sizeof command,
                 "W='" WILD "\233'; T=t$W.csv; M=m$W; TERM=dumb ferrule %s >&2", cases[i].command);
        terminal_open(&screen, 80);
        outcome done = terminal_finish(&screen, terminal_start(&screen, command));
        if (is_left_out(screen.shown)) continue;
        EXPECT(done.status == cases[i].status && strstr(screen.shown, cases[i].shows),
               "%s gave status %d, and showed:\n%s", cases[i].command, done.status, screen.shown);
        for (const char *at = screen.shown; *at; at += frl_utf8_length(at)) {
            at += at[0] == '\r' && at[1] == '\n'; // The terminal adds that.
            EXPECT(frl_utf8_length(at) && (*at == '\n' || !frl_utf8_is_control(at)),
                   "%s showed byte %d", cases[i].command, (unsigned char)*at);
        }
    }
    // A file keeps the names, and marks the one that looks like a formula as text.
    outcome saved = shell_ok("cat p?\\[*.csv");
    EXPECT_CONTAINS(saved.out, "probability_b\n\033[2J\a\177");
    EXPECT_CONTAINS(saved.out, "\n'=1+1,");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bar_shows_loss_speed_and_time_left_within_the_width),
        cmocka_unit_test(a_dumb_terminal_gets_plain_lines),
        cmocka_unit_test(a_stopped_run_resumes_to_the_same_bytes),
        cmocka_unit_test(no_control_character_of_a_file_or_its_name_reaches_the_terminal),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
