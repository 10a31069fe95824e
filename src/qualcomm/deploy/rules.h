// The contents of rules.toml, which explains each.
#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace hexfit {

struct ProviderRules {
  using Types = std::set<std::string, std::less<>>;

  Types named_archs, hard_to_tile, slow_at_high_rank;
  int high_rank = 0;
  std::int64_t cap_bytes = 0;
  std::int64_t later_cap_bytes = 0;
  std::string later_release;
  Types harmless_overflow, squares, sums;
};

[[nodiscard]] const ProviderRules& provider_rules();

}  // namespace hexfit
