// The rows of op_cases that are about rearranging, and about the rarer arithmetic.
#ifndef TESTS_SUPPORT_SHAPE_CASES_H
#define TESTS_SUPPORT_SHAPE_CASES_H

#include "support/op_cases.h"

frl_value transpose_case(op_trial *trial);
frl_value pad_case(op_trial *trial);
frl_value upsample_case(op_trial *trial); // The variant says whether it is linear.
frl_value unary_case(op_trial *trial);    // The variant is an frl_unary_function.
frl_value positions_case(op_trial *trial);
frl_value where_case(op_trial *trial);
frl_value log_sum_exp_case(op_trial *trial);
frl_value generated_case(op_trial *trial);
frl_value batched_case(op_trial *trial); // The variant is an frl_product_form.

#endif
