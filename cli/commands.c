#include "command.h"

// One line for each command, in the order of the help.
#define COMMANDS(X)                                                                                \
    X(train)                                                                                       \
    X(eval)                                                                                        \
    X(predict)                                                                                     \
    X(inspect)                                                                                     \
    X(verify)                                                                                      \
    X(sample)                                                                                      \
    X(summary)                                                                                     \
    X(convert)                                                                                     \
    X(gradcheck)                                                                                   \
    X(bench)                                                                                       \
    X(layers)                                                                                      \
    X(options)                                                                                     \
    X(manual)                                                                                      \
    X(completion)

#define DECLARE(name) extern const command name##_command;
#define ADDRESS(name) &name##_command,

COMMANDS(DECLARE)

const command *const commands[] = {COMMANDS(ADDRESS) NULL};
