// What feeds what among the parts of a split model: the file parts.json.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "qualcomm/deploy/split.h"

namespace hexfit {

inline constexpr const char* kWiringFile = "parts.json";

/// `files` has the name of each part's model.
[[nodiscard]] Json wiring_json(const StaticModel& model, const std::vector<SplitPart>& parts,
                               const std::vector<std::string>& files);

/// Whether the text starts as that file does.
[[nodiscard]] bool is_own_wiring(std::string_view text);

/// The tensors that this part or an earlier one gives to a later one.
[[nodiscard]] std::vector<std::string> crossing_after(const std::vector<SplitPart>& parts, std::size_t part);

}  // namespace hexfit
