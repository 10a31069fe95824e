// An operator with an elementwise epilogue: bias, activation, residual sum, requantisation.
#pragma once

#include <vector>

#include "ir/ops/operator.h"
#include "ir/ops/program.h"

namespace hexfit {

/// Input 0 of `epilogue` is the result of `main`, and input `i + 1` is `extra[i]`, which broadcasts to that result.
/// The new operator's inputs are main's, then the extra ones. `main` may itself be fused, or elementwise.
[[nodiscard]] OperatorPtr fuse_epilogue(const Operator& main, const Program& epilogue, const std::vector<Dims>& extra);

/// The program of an elementwise operator, the epilogue of a fused one, or null.
[[nodiscard]] const Program* program_or_epilogue(const Operator& op);

/// `op` without its epilogue.
[[nodiscard]] const Operator& main_operator(const Operator& op);

}  // namespace hexfit
