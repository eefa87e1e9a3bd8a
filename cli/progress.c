#include "progress.h"

#include "clock.h"
#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define BAR_SECONDS 0.1
#define PLAIN_SECONDS 30.0
#define ERASE_TO_END "\033[K"

static double figure(const progress *shown, const char *name) {
    return ferrule_trainer_figure(shown->trainer, name);
}

static milestone reached(const progress *shown) {
    return (milestone){now(), figure(shown, "epoch") * figure(shown, "examples") +
                                  figure(shown, "position")};
}

static double speed(milestone from, milestone to) {
    return (to.examples - from.examples) / fmax(to.time - from.time, 1e-9);
}

progress progress_start(const ferrule_trainer *trainer, bool may_stop_early) {
    const char *terminal = getenv("TERM");
    progress shown = {
        .trainer = trainer,
        .on_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
        .may_stop_early = may_stop_early,
    };
    shown.start = shown.epoch_start = reached(&shown);
    shown.next_time = shown.start.time + (shown.on_terminal ? 0 : PLAIN_SECONDS);
    return shown;
}

void progress_clear(const progress *shown) {
    if (shown->on_terminal) fputs("\r" ERASE_TO_END, stderr);
}

static short_text epoch_text(const progress *shown, double epoch) {
    short_text text = {0};
    append(&text, "epoch %.0f", epoch);
    if (!shown->may_stop_early) append(&text, "/%.0f", figure(shown, "epochs"));
    return text;
}

static void show_finished_epoch(const progress *shown, milestone here) {
    short_text line = epoch_text(shown, figure(shown, "epoch"));
    double validation_loss = figure(shown, "validation_loss");
    append(&line, "  loss %#.4g", figure(shown, "loss"));
    if (!isnan(validation_loss)) append(&line, "  validation loss %#.4g", validation_loss);
    progress_clear(shown);
    fprintf(stderr, "%s  %s examples/s  %s\n", line.chars,
            count_text(speed(shown->epoch_start, here)).chars,
            duration_text(here.time - shown->epoch_start.time).chars);
}

// A run that may stop early has no known end, so its time left is that of the epoch.
static short_text figures_text(const progress *shown, milestone here) {
    double last = shown->may_stop_early ? figure(shown, "epoch") + 1 : figure(shown, "epochs");
    double rate = speed(shown->start, here);
    short_text text = {0};
    append(&text, "loss %#.4g  %s examples/s  %s left%s", figure(shown, "loss"),
           count_text(rate).chars,
           duration_text((last * figure(shown, "examples") - here.examples) / rate).chars,
           shown->may_stop_early ? " in epoch" : "");
    return text;
}

static int terminal_width(void) {
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

static void show_unfinished_epoch(const progress *shown, milestone here) {
    short_text line = epoch_text(shown, figure(shown, "epoch") + 1);
    short_text figures = figures_text(shown, here);
    double share = figure(shown, "position") / figure(shown, "examples");
    if (!shown->on_terminal) {
        fprintf(stderr, "%s  %.0f%%  %s\n", line.chars, floor(100 * share), figures.chars);
        return;
    }
    // A line that wrapped could not be drawn over. The bar's width does not follow the figures',
    // which would make it jitter.
    int width = terminal_width() - 1, cells = (int)fmin(width - 67, 30);
    append(&line, cells >= 5 ? " [" : "  ");
    for (int i = 0; cells >= 5 && i < cells; i++)
        append(&line, "%c", i < share * cells ? '=' : ' ');
    append(&line, "%s%s", cells >= 5 ? "] " : "", figures.chars);
    fprintf(stderr, "\r%.*s" ERASE_TO_END, width, line.chars);
}

void progress_update(progress *shown) {
    bool finished = figure(shown, "position") == 0;
    if (!finished && now() < shown->next_time) return;
    milestone here = reached(shown);
    (finished ? show_finished_epoch : show_unfinished_epoch)(shown, here);
    if (finished) shown->epoch_start = here;
    shown->next_time = here.time + (!shown->on_terminal ? PLAIN_SECONDS
                                    : finished          ? 0
                                                        : BAR_SECONDS);
}
