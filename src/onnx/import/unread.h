// What a node says that its translator never asked for. A later opset may have given it a meaning.
#pragma once

#include <string>
#include <vector>

#include "onnx/import/node_context.h"

namespace hexfit {

/// Once the node is translated: a phrase for each attribute and input that was not read, and is not known to be
/// harmless. Such as `the attribute "mode"`.
[[nodiscard]] std::vector<std::string> unread_parts(const NodeContext& node);

}  // namespace hexfit
