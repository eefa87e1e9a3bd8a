// Reads the saved form of an expression.
#include "layer/expression/expression.h"

#include "base/number.h"

typedef struct {
    char name[FRL_WORD_SIZE], op[FRL_WORD_SIZE];
    ferrule_value operands[FRL_MAX_INPUTS];
    size_t count;
    const char *rest;
} parsed;

static const char *skip_spaces(const char *at) {
    return at + strspn(at, " ");
}

// Takes a word, if one of `marks` follows it, and that mark.
static bool take_word(char word[FRL_WORD_SIZE], const char **cursor, const char *marks) {
    const char *start = skip_spaces(*cursor);
    size_t length = frl_word_length(start);
    const char *next = skip_spaces(start + length);
    if (length == 0 || length >= FRL_WORD_SIZE || !*next || !strchr(marks, *next)) return false;
    frl_format(word, FRL_WORD_SIZE, "%.*s", (int)length, start);
    *cursor = next + 1;
    return true;
}

static ferrule_status take_operands(parsed *line, const ferrule_expression *expression) {
    for (char word[FRL_WORD_SIZE];
         line->count < FRL_COUNT(line->operands) && take_word(word, &line->rest, ",");) {
        int64_t id = expression->count;
        while (id > 0 && strcmp(expression->terms[id - 1].name, word) != 0) id--;
        if (id == 0) return frl_fail(FERRULE_E_OPTION, "no earlier line makes '%s'", word);
        line->operands[line->count++].id = (int32_t)id;
    }
    return FERRULE_OK;
}

static ferrule_status run_line(ferrule_expression *expression, frl_text *text, bool only_weights) {
    parsed line = {.rest = frl_text_string(text)};
    while (text->length && text->chars[text->length - 1] == ' ') text->chars[--text->length] = '\0';
    take_word(line.name, &line.rest, "=");
    if (!take_word(line.op, &line.rest, "(") || text->chars[text->length - 1] != ')')
        return frl_fail(FERRULE_E_OPTION, "cannot read '%.60s'; write name = op(operands, options)",
                        frl_text_string(text));
    if (only_weights && strcmp(line.op, "weight") != 0 && strcmp(line.op, "statistic") != 0)
        return FERRULE_OK;
    text->chars[text->length - 1] = ','; // So that one follows every operand.
    ferrule_status status = take_operands(&line, expression);
    if (status) return status;
    ferrule_value value =
        frl_expression_apply(expression, line.op, line.operands, line.count, line.rest);
    if (value.id) memcpy(expression->terms[value.id - 1].name, line.name, sizeof line.name);
    return expression->site->graph->status;
}

void frl_expression_run(ferrule_expression *expression, const char *program, bool only_weights) {
    frl_graph *graph = expression->site->graph;
    frl_text line = {.context = graph->context};
    expression->count = 0;
    for (int64_t number = 1; *program && !graph->status; number++) {
        size_t length = strcspn(program, "\n");
        frl_text_clear(&line);
        frl_text_append_bytes(&line, program, length);
        program += length + (program[length] == '\n');
        graph->status = line.status ? line.status : run_line(expression, &line, only_weights);
        if (!graph->status) continue;
        frl_error_prefix("line %lld of its program", (long long)number);
        frl_expression_keep_error(expression);
    }
    frl_text_free(&line);
}
