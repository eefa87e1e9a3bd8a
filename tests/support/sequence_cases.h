// The rows of op_cases that are about masks and sequences.
#ifndef TESTS_SUPPORT_SEQUENCE_CASES_H
#define TESTS_SUPPORT_SEQUENCE_CASES_H

#include "support/op_cases.h"

frl_value select_case(op_trial *trial);
frl_value ratio_case(op_trial *trial);
frl_value steps_case(op_trial *trial); // The variant is an frl_steps_kind.
frl_value masked_normalize_case(op_trial *trial);
frl_value masked_track_case(op_trial *trial);
frl_value standardize_case(op_trial *trial);
frl_value rows_case(op_trial *trial);
frl_value recurrent_case(op_trial *trial); // The variant is an frl_cell_type.
frl_value gather_case(op_trial *trial);
frl_value indices_case(op_trial *trial);
frl_value field_rows_case(op_trial *trial);
frl_value rows_update_case(op_trial *trial);
frl_value attention_case(op_trial *trial); // The variant says whether it is causal.
frl_value attending_case(op_trial *trial);

#endif
