// A question about one model: every option that shapes its answer.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "onnx/import/import.h"
#include "passes/precision.h"
#include "passes/simplify.h"
#include "planner/types/policy.h"

namespace hexfit {

inline constexpr const char* kDefaultTarget = "sm8650";

struct Request {
  ModelSource model;
  ImportOptions import;
  SimplifyOptions simplify;
  PrecisionOptions precision;
  std::optional<std::string> target;  ///< Without one, kDefaultTarget.
  std::optional<Bytes> vtcm;          ///< Without a budget, all of the target's.
  int cores = 1;
  Policy policy;  ///< For our own plan.
  int vendor_level = 0;
  bool forecast = true;
  bool outlook = true;      ///< The forecast at other budgets too, which takes up to five more plans.
  bool judge_plan = false;  ///< Gates judge our plan instead of the forecast.
};

/// An option as it was given: {"--vtcm", "8"}. A flag's value is empty.
struct Setting {
  std::string name;
  std::string value;
};
using Settings = std::vector<Setting>;

/// Applies the settings in order, so a repeated option's last value wins, and skips those that are not among
/// `request_options()`. Throws BadInput for a senseless value.
[[nodiscard]] Request parse_request(ModelSource model, const Settings& settings);

/// As they would be typed: "--vtcm", "8".
[[nodiscard]] std::vector<std::string> words(const Settings& settings);

/// "hexfit optimize model.onnx --vtcm 8", quoted for a shell. --json is left out.
[[nodiscard]] std::string typed_command(std::string_view command, const Settings& settings);

}  // namespace hexfit
