// Completion for shells, from the same tables as the help.
#include "document.h"
#include "flags.h"
#include "message.h"

#include <string.h>

#define SHELLS "bash zsh"

static void put_choices(FILE *out, const flag *row) {
    for (const char *at = row->value; *at; at++) fputc(*at == '|' ? ' ' : *at, out);
}

// The words that a command's operand may be, as a shell writes them, or NULL if it is a file.
static const char *operand_words(const command *owner) {
    if (strcmp(owner->name, "completion") == 0) return SHELLS;
    if (strcmp(owner->name, "layers") == 0)
        return "$(ferrule layers --markdown | sed -n 's/^## //p')";
    return owner->operand ? NULL : "";
}

static void put_bash_command(FILE *out, const command *owner) {
    fprintf(out, "    %s)\n        flags='", owner->name);
    for (const flag *const *table = owner->flags; *table; table++)
        for (const flag *row = *table; row->name; row++) fprintf(out, " --%s", row->name);
    fputs("'\n        case $previous in\n", out);
    for (const flag *const *table = owner->flags; *table; table++) {
        for (const flag *row = *table; row->name; row++) {
            if (row->kind != CHOICE) continue;
            fprintf(out, "        --%s) words='", row->name);
            put_choices(out, row);
            fputs("' ;;\n", out);
        }
    }
    if (operand_words(owner))
        fprintf(out, "        %s) words=\"%s\" ;;\n", owner->name, operand_words(owner));
    fputs("        esac ;;\n", out);
}

// Bash splits --flag=value into three words. Where nothing is offered, it completes a file's name.
static void compose_bash(FILE *out) {
    fputs("_ferrule() {\n"
          "    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
          "    local words='' flags='--help --version'\n"
          "    [[ $word == = ]] && word=''\n"
          "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
          "    case $COMP_CWORD:$previous in 1:* | 2:help) words='help",
          out);
    for (const command *const *each = commands; *each; each++) fprintf(out, " %s", (*each)->name);
    fputs("' ;; esac\n    ((COMP_CWORD > 1)) && case ${COMP_WORDS[1]} in\n", out);
    for (const command *const *each = commands; *each; each++) put_bash_command(out, *each);
    fputs("    esac\n"
          "    [[ $word == -* ]] && words=$flags\n"
          "    COMPREPLY=($(compgen -W \"$words\" -- \"$word\"))\n"
          "}\n"
          "complete -o default -F _ferrule ferrule\n",
          out);
}

// The first sentence of `text`, as it must be between single quotes in a specification.
static void put_zsh_help(FILE *out, const char *text) {
    for (const char *at = text; *at && !(at[0] == '.' && (at[1] == ' ' || !at[1])); at++) {
        if (*at == '\'') fputs("'\\'", out);
        if (strchr("[]:\\", *at)) fputc('\\', out);
        fputc(*at, out);
    }
}

static void put_zsh_flag(FILE *out, const flag *row) {
    bool repeats = row->kind == LIST || row->kind == SETTING;
    fprintf(out, " \\\n        '%s--%s%s[", repeats ? "*" : "", row->name, row->value ? "=" : "");
    put_zsh_help(out, row->help);
    fputc(']', out);
    if (row->value) fprintf(out, ":%s:%s", row->name, row->kind == TEXT ? "_files" : "");
    if (row->value && row->kind == CHOICE) {
        fputc('(', out);
        put_choices(out, row);
        fputc(')', out);
    }
    fputc('\'', out);
}

static void compose_zsh(FILE *out) {
    fputs("#compdef ferrule\n_ferrule() {\n    local -a names=(\n", out);
    for (const command *const *each = commands; *each; each++) {
        fprintf(out, "        '%s:", (*each)->name);
        put_zsh_help(out, (*each)->summary);
        fputs("'\n", out);
    }
    fputs("    )\n"
          "    if ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
          "        _describe command names\n"
          "        return\n"
          "    fi\n"
          "    shift words\n"
          "    ((CURRENT--))\n"
          "    case $words[1] in\n",
          out);
    for (const command *const *each = commands; *each; each++) {
        const char *words = operand_words(*each);
        fprintf(out, "    %s) _arguments -S", (*each)->name);
        if (!words) fputs(" '*:file:_files'", out);
        if (words && *words) fprintf(out, " \":name:($(echo %s))\"", words);
        for (const flag *const *table = (*each)->flags; *table; table++)
            for (const flag *row = *table; row->name; row++) put_zsh_flag(out, row);
        fputs(" ;;\n", out);
    }
    fputs("    esac\n}\n"
          "if [[ $funcstack[1] == _ferrule ]]; then _ferrule \"$@\"; else compdef _ferrule "
          "ferrule; fi\n",
          out);
}

static exit_status run(invocation *call) {
    bool is_bash = strcmp(call->operand, "bash") == 0;
    if (!is_bash && strcmp(call->operand, "zsh") != 0)
        return fail(WRONG_CALL, "SHELL is '%s', but must be bash or zsh", call->operand);
    compose_document(call, is_bash ? compose_bash : compose_zsh);
    return SUCCESS;
}

const command completion_command = {
    .name = "completion",
    .summary = "Print the script with which bash or zsh completes commands.",
    .operand = "SHELL",
    .details = "Where it is not installed, put this in your shell's start-up file: "
               "source <(ferrule completion bash)",
    .flags = {common_flags},
    .run = run,
    .print = print_document,
};
