// Sizing a model needs no rules on types, so import is lenient. A rewrite does need them: what it writes has the same
// meaning only if the node had one.
#pragma once

#include "base/error.h"
#include "rewrite/network/network.h"

namespace hexfit::rewrite {

class IllTyped : public BadInput {
 public:
  using BadInput::BadInput;
};

/// Whether an operator of floats is given integers. Some tools write quantised layers so, against the standard.
[[nodiscard]] bool lacks_its_floats(const Node& node);

/// Throws IllTyped for the first node whose operands have types that ONNX does not allow it.
void require_valid_types(const Network& network);

}  // namespace hexfit::rewrite
