// Quantise and dequantise steps as the way in which a tensor is stored, wherever they pair up.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "ir/builder.h"

namespace hexfit {

/// The operands of a quantise or dequantise step: real = (code - zero) * scale.
struct Coding {
  DType codes = DType::kUInt8;
  TensorId scale{};
  std::optional<TensorId> zero;
  std::int64_t axis = 1;        ///< Counts only if there are several scales.
  std::int64_t block_size = 0;  ///< 0 for one scale, or one for each index of `axis`.
  bool saturate = true;
  bool spans_kernel = false;  ///< A block may take in the whole of each axis after the second.
};

class Quantizer {
 public:
  explicit Quantizer(Builder& builder) : builder_(&builder) {}

  /// The codes of `x`.
  TensorId quantize(TensorId x, const Coding& coding);
  /// The real values of `codes`. For a weight, or for codes that `quantize` made, they stay stored as codes.
  TensorId dequantize(TensorId codes, const Coding& coding, DType type);
  /// The real values of `x`, rounded to and stored as codes.
  TensorId stored(TensorId x, const Coding& coding);

 private:
  struct Record {
    Coding coding;
    TensorId real{};
  };

  [[nodiscard]] bool is_static(const Coding& coding) const;
  [[nodiscard]] bool same(const Coding& a, const Coding& b) const;
  [[nodiscard]] Dims block_of(const Dims& shape, const Coding& coding) const;
  void set_storage(TensorId tensor, const Coding& coding);
  TensorId aligned(TensorId parameter, const Dims& shape, const Coding& coding);
  std::vector<TensorId> operands(TensorId x, const Coding& coding);
  TensorId real_weight(TensorId codes, const Coding& coding, DType type);
  std::optional<TensorId> real_source(TensorId codes, const Coding& coding, int depth);

  Builder* builder_;
  std::map<TensorId, Record> made_from_;          ///< For codes: the stored tensor that holds the same values.
  std::multimap<TensorId, Record> stored_forms_;  ///< For a real tensor: its stored forms, which may be itself.
};

/// Where a tensor's only reader is its stored form, the tensor itself is stored so. Tidies the graph.
[[nodiscard]] Graph fold_storage(Graph graph);

}  // namespace hexfit
