#include "document.h"

#include "message.h"
#include "report.h"

#include <stdlib.h>

void compose_document(invocation *call, void (*compose)(FILE *out)) {
    char *text = NULL;
    size_t length = 0;
    FILE *out = allocated(open_memstream(&text, &length));
    compose(out);
    bool is_whole = !ferror(out);
    allocated(fclose(out) == 0 && is_whole ? text : NULL);
    call->results = allocated(json_pack("{ss}", "text", text));
    free(text);
}

void print_document(const invocation *call) {
    fputs(text_in(call->results, "text"), stdout);
}
