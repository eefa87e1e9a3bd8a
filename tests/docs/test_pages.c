// Runs the examples of README.md and docs/*.md.
//
// Each page has a scratch folder that looks like a checkout after `make`: it has bench/, examples/,
// include/ and build/release/, and `ferrule` is on the PATH. A page's fenced blocks are taken in
// order, by their language:
//
//   sh                  Run with `sh -e`. `make` does nothing, since CI runs its targets.
//   json                Must parse and, if it has "layers", load as a description.
//   c                   A whole program, which is compiled without warnings and run.
//   text, csv, mermaid  Not code. Any other language, or none, is an error.
//
// A comment on the line before a block changes that:
//
//   <!-- file: NAME -->     The block is also saved as NAME, for later ones.
//   <!-- from: PATH -->     The block is not run, but must be a part of that file of the project.
//   <!-- fails -->          The commands must fail.
//   <!-- not run: WHY -->   The block is left out.
//
// The text from <!-- output: COMMAND --> to <!-- end -->, less a `text` fence around it, must be
// what the command prints. Set FERRULE_UPDATE_DOCS=1 to have it rewritten.
#include "support/shell.h"

#include "base/file.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *path, *text;
    const char *cursor;  // The start of the next line.
    const char *comment; // The line before, if that is a comment.
    char folder[32];
    frl_text updated; // The page up to `copied`, with fresh output.
    const char *copied;
} page;

static bool starts_with(const char *text, const char *start) {
    return text && strncmp(text, start, strlen(start)) == 0;
}

static const char *next_line(const char *at) {
    at += strcspn(at, "\n");
    return at + (*at == '\n');
}

static path_text place(const page *reader) {
    int line = 1;
    for (const char *at = reader->text; at < reader->cursor; at++) line += *at == '\n';
    path_text text;
    snprintf(text.chars, sizeof text.chars, "%s:%d", reader->path, line);
    return text;
}

// What follows `start` in a comment, or "" if it does not start so.
static path_text argument_of(const char *comment, const char *start) {
    path_text argument = {""};
    const char *end = starts_with(comment, start) ? strstr(comment, " -->") : NULL;
    if (end)
        snprintf(argument.chars, sizeof argument.chars, "%.*s",
                 (int)(end - comment) - (int)strlen(start), comment + strlen(start));
    return argument;
}

static outcome run(const page *reader, const char *commands) {
    outcome done =
        shell("cd %s\nmake() { :; }\ncc() { %s \"$@\"; }\n%s", reader->folder, C_COMMAND, commands);
    EXPECT((done.status != 0) == starts_with(reader->comment, "<!-- fails -->"),
           "%s gave status %d:\n%s", place(reader).chars, done.status, done.err);
    return done;
}

static void save(const page *reader, const char *name, const char *contents) {
    char path[256];
    snprintf(path, sizeof path, "%s/%.200s", reader->folder, name);
    temporary_file(path, contents, strlen(contents));
}

static void check_json(const page *reader, const char *code) {
    json_error_t error;
    json_t *value = json_loads(code, 0, &error);
    EXPECT(value, "%s: %s", place(reader).chars, error.text);
    ferrule_model *model = NULL;
    ferrule_report *report = NULL;
    if (json_object_get(value, "layers")) {
        // A summary reads the "train" section before it finds sizes that are left to the data.
        EXPECT(ferrule_model_load_memory(&model, NULL, code, strlen(code), NULL) == FERRULE_OK &&
                   ferrule_model_summarize(&report, model, NULL) != FERRULE_E_OPTION,
               "%s: %s", place(reader).chars, ferrule_last_error());
    }
    ferrule_report_free(report);
    ferrule_model_free(model);
    json_decref(value);
}

static void check_excerpt(const page *reader, const char *name, const char *code) {
    path_text path;
    snprintf(path.chars, sizeof path.chars, "%s/%.200s", SOURCE_FOLDER, name);
    char *source = read_text(path.chars);
    EXPECT(strstr(source, code), "%s is not a part of %s", place(reader).chars, name);
    free(source);
}

static void check_block(const page *reader, const char *fence, const char *code) {
    path_text file = argument_of(reader->comment, "<!-- file: ");
    path_text source = argument_of(reader->comment, "<!-- from: ");
    if (file.chars[0]) save(reader, file.chars, code);
    if (starts_with(reader->comment, "<!-- not run: ")) return;
    if (source.chars[0]) {
        check_excerpt(reader, source.chars, code);
    } else if (starts_with(fence, "```sh\n")) {
        run(reader, code);
    } else if (starts_with(fence, "```json\n")) {
        check_json(reader, code);
    } else if (starts_with(fence, "```c\n")) {
        save(reader, "block.c", code);
        run(reader, "cc -std=c11 -Wall -Wextra -Werror -Iinclude block.c -o block " C_LIBRARIES
                    "\n./block");
    } else {
        EXPECT(starts_with(fence, "```text\n") || starts_with(fence, "```csv\n") ||
                   starts_with(fence, "```mermaid\n"),
               "%s: mark the block as sh, json, c, text, csv or mermaid", place(reader).chars);
    }
}

// These two return the start of the last line that they read.
static const char *read_block(const page *reader, const char *fence) {
    const char *start = next_line(fence), *end = start;
    while (*end && !starts_with(end + strspn(end, " "), "```")) end = next_line(end);
    EXPECT(*end, "%s: the block is not closed", place(reader).chars);
    char *code = strndup(start, (size_t)(end - start));
    EXPECT(code, "out of memory");
    check_block(reader, fence, code);
    free(code);
    return end;
}

static const char *read_output(page *reader, const char *command) {
    const char *start = next_line(reader->cursor), *last = strstr(start, "<!-- end -->");
    EXPECT(last, "%s: there is no <!-- end -->", place(reader).chars);
    const char *end = last;
    if (starts_with(start, "```text\n")) {
        start = next_line(start);
        end -= strlen("```\n");
        EXPECT(end >= start, "%s: the block is not closed", place(reader).chars);
    }
    const char *output = run(reader, command).out;
    EXPECT(getenv("FERRULE_UPDATE_DOCS") ||
               (strlen(output) == (size_t)(end - start) && starts_with(start, output)),
           "%s is out of date; run this test with FERRULE_UPDATE_DOCS=1. It should say:\n%s",
           place(reader).chars, output);
    frl_text_append_bytes(&reader->updated, reader->copied, (size_t)(start - reader->copied));
    frl_text_append(&reader->updated, output);
    reader->copied = end;
    return last;
}

static void update(page *reader) {
    frl_text_append(&reader->updated, reader->copied);
    EXPECT_OK(reader->updated.status);
    if (strcmp(frl_text_string(&reader->updated), reader->text) == 0) return;
    frl_output output;
    EXPECT_OK(frl_output_open(&output, reader->path));
    frl_output_write(&output, reader->updated.chars, (size_t)reader->updated.length);
    EXPECT_OK(frl_output_commit(&output));
}

static void page_is_true(void **path) {
    static int number;
    if (strstr(*path, "/mpi.md") && access(BUILD_FOLDER "/ferrule-mpi", X_OK) != 0) {
        print_message("skipped, because this build has no MPI\n");
        skip();
    }
    char *text = read_text(*path);
    page reader = {.path = *path, .text = text, .cursor = text, .copied = text};
    snprintf(reader.folder, sizeof reader.folder, "page-%d", ++number);
    shell_ok("mkdir -p %s/build; cd %s; ln -s '%s' build/release\n"
             "for name in bench examples include; do ln -s '%s'/$name .; done",
             reader.folder, reader.folder, BUILD_FOLDER, SOURCE_FOLDER);
    for (; *reader.cursor; reader.cursor = next_line(reader.cursor)) {
        const char *line = reader.cursor + strspn(reader.cursor, " ");
        path_text command = argument_of(line, "<!-- output: ");
        if (starts_with(line, "```")) reader.cursor = read_block(&reader, line);
        if (command.chars[0]) reader.cursor = read_output(&reader, command.chars);
        reader.comment = starts_with(line, "<!--") ? line : NULL;
    }
    update(&reader);
    frl_text_free(&reader.updated);
    free(text);
}

int main(void) {
    glob_t pages;
    if (glob(SOURCE_FOLDER "/docs/*.md", 0, NULL, &pages) != 0) return 1;
    glob(SOURCE_FOLDER "/README.md", GLOB_APPEND, NULL, &pages);
    int failures = 0;
    for (size_t i = 0; i < pages.gl_pathc; i++) {
        char *path = pages.gl_pathv[i];
        if (strcmp(strrchr(path, '/'), "/python.md") == 0) continue; // tests/python runs it.
        const struct CMUnitTest tests[] = {
            {.name = strrchr(path, '/') + 1, .test_func = page_is_true, .initial_state = path}};
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    globfree(&pages);
    return failures;
}
