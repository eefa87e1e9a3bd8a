// The man page, and completion in real shells.
#include "support/shell.h"

#include <string.h>

TEST(the_man_page_has_every_command_and_flag_and_no_fault) {
    outcome done = shell_ok("ferrule manual | groff -man -ww -Tascii -P-cbou >page");
    assert_string_equal(done.err, "");
    done = shell_ok("for command in $(ferrule --help | sed -n 's/^  \\([a-z]*\\)  .*/\\1/p'); do\n"
                    "    grep -q \"^ *ferrule $command\" page\n"
                    "    for flag in $(ferrule $command --help | grep -o '^  --[a-z0-9-]*'); do\n"
                    "        grep -qe \"^ *$flag\\b\" page; echo $flag\n"
                    "    done\n"
                    "done");
    EXPECT_CONTAINS(done.out, "--learning-rate");
}

// Types `line` and a tab at a terminal, and then has the shell print what the line has become.
static const char typist[] =
    "zmodload zsh/zpty\n"
    "zpty terminal \"HOME=$PWD TERM=dumb $1\"\n"
    "zpty -w terminal \"$2; ferrule() { [ \\$1 = layers -a \\$2 = --markdown ] && command "
    "ferrule \\$@ || echo \\\"<\\$*>\\\"; }; echo is\\\\ ready\"\n"
    "zpty -r terminal seen '*is ready*'\n"
    "zpty -w terminal \"$3\"$'\\t'\n"
    "zpty -r terminal seen '*<[a-z]*>*'\n"
    "print -r -- $seen\n";

TEST(shells_complete_commands_flags_choices_and_files) {
    static const char *const shells[] = {
        "'bash --norc -i' 'source <(ferrule completion bash)'",
        "'zsh -f -i' 'autoload compinit; compinit -u; source <(ferrule completion zsh)'",
    };
    static const struct {
        const char *typed, *becomes;
    } cases[] = {
        {"gradch", "<gradcheck>"},
        {"help pred", "<help predict>"},
        {"train --resu", "<train --resume>"},
        {"train --dtype bf", "<train --dtype bfloat16>"},
        {"train --dtype=bf", "<train --dtype=bfloat16>"},
        {"train --data parc", "<train --data parcels.csv>"},
        {"summary parc", "<summary parcels.csv>"},
        {"layers batch_n", "<layers batch_norm>"},
        {"completion z", "<completion zsh>"},
    };
    temporary_file("typist", typist, strlen(typist));
    temporary_file("parcels.csv", "", 0);
    for (size_t i = 0; i < COUNT(shells); i++) {
        for (size_t j = 0; j < COUNT(cases); j++) {
            outcome done =
                shell_ok("timeout 60 zsh typist %s 'ferrule %s'", shells[i], cases[j].typed);
            EXPECT_CONTAINS(done.out, cases[j].becomes);
        }
    }
}

TEST(another_shell_is_refused) {
    outcome done = shell("ferrule completion csh");
    assert_int_equal(done.status, 2);
    EXPECT_CONTAINS(done.err, "must be bash or zsh");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_man_page_has_every_command_and_flag_and_no_fault),
        cmocka_unit_test(shells_complete_commands_flags_choices_and_files),
        cmocka_unit_test(another_shell_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
