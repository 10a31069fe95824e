// Sizing a model needs no rules on types, so import is lenient. A rewrite does need them: what it writes has the same
// meaning only if the node had one.
#pragma once

#include "base/error.h"
#include "rewrite/network/network.h"

namespace hexfit::rewrite {

/// A model that can be planned, but that ONNX does not allow, so no rewrite of it could be checked.
class Malformed : public BadInput {
 public:
  using BadInput::BadInput;
};

/// For a node of the file: whether its operands or its result are not what its schema in operand_types.toml allows.
[[nodiscard]] bool is_ill_typed(const Node& node, int opset);

/// Throws Malformed for the first node with an operand of a wrong type. It passes over what may be right after all, and
/// is only left as it is: a later opset than the table's, the runtime's own operators, whose schemas change without a
/// new opset, and an operator of floats that is given integers throughout, as some tools write quantised layers.
void require_valid_types(const Network& network);

}  // namespace hexfit::rewrite
