// What the user calls the place where a tensor is made.
#pragma once

#include <string>

#include "ir/graph.h"

namespace hexfit {

/// The model's name for the node that computes a tensor, or for the tensor itself if no node with a name does.
[[nodiscard]] inline const std::string& layer_name(const Tensor& tensor) {
  return tensor.layer.empty() ? tensor.name : tensor.layer;
}

}  // namespace hexfit
