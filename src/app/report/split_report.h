// What `split` shows: the parts, the cuts, and the time.
#pragma once

#include <string>
#include <vector>

#include "app/study/part_times.h"
#include "base/json.h"
#include "qualcomm/deploy/split.h"

namespace hexfit {

struct Division {
  std::vector<SplitPart> parts;
  PartTimes times;
  std::vector<std::string> models;  ///< The path of each part.
  std::vector<std::string> files;   ///< All that were written.
  std::string wiring;               ///< The path of parts.json.
  bool has_settings = false;
  std::vector<Warning> missing;
  std::vector<std::string> notes;
};

/// What takes the place of ".onnx" in the names of a part's settings.
inline constexpr const char* kHtpSuffix = ".htp.json";
inline constexpr const char* kProviderSuffix = ".provider_options.json";

[[nodiscard]] std::string division_text(const Division& division);
[[nodiscard]] Json division_json(const Division& division);

}  // namespace hexfit
