// A target by the dotted keys of its file, such as "ddr.efficiency": for reading, writing and fitting it.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "target/target.h"

namespace hexfit {

/// A field of the structs, and what targets/defaults.toml says of it.
struct TargetKey {
  using Field = std::variant<double*, std::int64_t*, bool*>;
  Field (*field)(Target&) = nullptr;
  bool whole = false;
  bool flag = false;
  std::string about;
  double least = 0;
  double most = 1;
  double default_value = 0;
  Provenance default_provenance;

  /// A flag is 0 or 1.
  [[nodiscard]] double get(const Target& target) const;
  void set(Target& target, double value) const;
};

[[nodiscard]] const std::map<std::string, TargetKey, std::less<>>& target_keys();

/// A value as a target file spells it: `8`, `true`, `"v75"`.
[[nodiscard]] std::string spell_value(const std::string& key, double value);

}  // namespace hexfit
