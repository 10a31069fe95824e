// The file's nodes, tied to the tensors that they became.
#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/model.h"

namespace hexfit {

/// Nodes go by their positions in `Model::source`.
class SourceIndex {
 public:
  explicit SourceIndex(const Model& model);

  /// -1 for an input or a weight.
  [[nodiscard]] int producer(std::string_view tensor) const;
  [[nodiscard]] const std::vector<int>& readers(int node) const { return readers_[node]; }
  [[nodiscard]] const std::vector<const Tensor*>& kernels(int node) const { return kernels_[node]; }

 private:
  std::unordered_map<std::string_view, int> producers_;
  std::vector<std::vector<int>> readers_;
  std::vector<std::vector<const Tensor*>> kernels_;
};

/// Whether a kernel does float arithmetic on data. Quantising an input or dequantising an output is left to the host.
[[nodiscard]] bool computes_in_float(const Graph& graph, const Tensor& tensor);

}  // namespace hexfit
