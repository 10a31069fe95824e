// The numbers and flags that a target file may hold, as targets/defaults.toml lists them.
#pragma once

#include <map>
#include <string>

#include "target/target.h"

namespace hexfit {

struct TargetKey {
  std::string about;
  Fact fallback;
  double least = 0;
  double most = 1;
  bool whole = false;
  bool flag = false;
};

/// By dotted key.
[[nodiscard]] const std::map<std::string, TargetKey, std::less<>>& target_keys();

/// A value as a target file spells it: `8`, `true`, `"v75"`.
[[nodiscard]] std::string spell_value(const std::string& key, double value);

/// A built-in target by any of its names, never a file. Throws BadInput, suggesting the nearest name.
[[nodiscard]] Target builtin_target(const std::string& name);

/// "Snapdragon 8 Gen 3 (SM8650)".
[[nodiscard]] std::string full_name(const Target& target);

}  // namespace hexfit
