// A copy of a serialised ONNX model without its large inline weights, which protobuf would otherwise copy.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hexfit {

/// The key of the `external_data` entry that stands in for removed data. Its value is "OFFSET LENGTH" in the original.
inline constexpr std::string_view kInPlaceKey = "hexfit.in_place";

/// Nothing if the bytes are not in protobuf's wire format. Never reads the data that it removes.
[[nodiscard]] std::optional<std::string> without_inline_weights(std::string_view model);

}  // namespace hexfit
