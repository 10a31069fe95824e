// Rewrites are equal in real arithmetic. That says nothing of a node that computes with infinities, or near the ends of
// its type, or on operands of types or sizes that it was not made for. Such a node is left as it is.
#pragma once

#include "rewrite/network/network.h"

namespace hexfit::rewrite {

/// Whether one can quantise by it. It may be huge, as it is wherever a mask of -3.4e38 was calibrated.
[[nodiscard]] bool is_scale(double value);

/// Whether it brings in a NaN or an infinity that is no mask, quantises by a scale that is no scale, or reads what came
/// of one. Runtimes do not agree on such values, nor need two forms of one operator.
[[nodiscard]] bool has_undefined_results(const Node& node, bool fixed);

/// A `fixed` node works on weights alone. It may be making a mask, so only its types and its scales count.
[[nodiscard]] bool is_degenerate(const Node& node, int opset, bool fixed);

}  // namespace hexfit::rewrite
