// AIMET's encodings files, which say how each tensor of a float model is quantised.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "onnx/import/session.h"

namespace hexfit {

/// real = (code - zero) * scale, whichever version the file has.
struct Encoding {
  DType codes = DType::kUInt8;
  std::vector<double> scales;  ///< None for a plain float type.
  std::vector<double> zeros;   ///< One, or one for each scale.
  /// The axis along which the scales vary. Before version 2 there is none: they run over a weight's output channels,
  /// and within each over its blocks.
  std::optional<std::int64_t> axis;
  std::int64_t block_size = 0;
  int side_bits = 0;  ///< What is stored with each block.
};

/// By tensor name.
using Encodings = std::map<std::string, Encoding>;

/// Versions 0.x, 1.x and 2.x. Throws BadInput, naming the tensor where one is at fault.
[[nodiscard]] Encodings parse_encodings(const std::string& text);

/// From here on `session` stores each tensor as its encoding says. Warns of encodings that name no tensor of
/// `graph`, and throws BadInput if none names one.
void apply_encodings(Encodings encodings, const file::Graph& graph, Session& session);

}  // namespace hexfit
