// Takes the large inline weights out of a serialised ONNX model, and puts them back, so that protobuf never copies
// them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace hexfit {

/// The key of the `external_data` entry that stands in for removed data.
inline constexpr std::string_view kInPlaceKey = "hexfit.in_place";
/// Tensors up to this size hold shapes and axes. They stay, for shape inference and the model's hash.
inline constexpr std::int64_t kMostKeptBytes = 1024;

/// Each entry's value is "OFFSET LENGTH" in `model`; that data is never read. Nothing if `model` is not protobuf.
[[nodiscard]] std::optional<std::string> without_inline_weights(std::string_view model);

/// The pieces of the model in which each entry, whose value is an index of `weights`, has become that raw data.
[[nodiscard]] std::vector<LazyBytes> with_inline_weights(std::string_view lean, const std::vector<LazyBytes>& weights);

}  // namespace hexfit
