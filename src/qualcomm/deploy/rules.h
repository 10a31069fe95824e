// The contents of rules.toml, which explains each.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace hexfit {

struct ProviderRules {
  using Types = std::set<std::string, std::less<>>;
  struct Fusion {
    std::string op_type;
    Types after;
    std::vector<std::string> before;
  };

  std::string release;
  std::string as_of;
  Types named_archs;
  Types supported, absent, wrappers, hard_to_tile, no_block_weights, wide_weights;
  int wide_weights_arch = 0;
  std::vector<Fusion> fusions;
  int most_rank = 0;
  Types rank_rewritten, slow_at_most_rank;
  std::map<std::string, std::pair<int, int>> rank_ranges;
  std::int64_t cap_bytes = 0;
  std::int64_t later_cap_bytes = 0;
  std::string later_release;
  Types harmless_overflow, squares, sums;
};

[[nodiscard]] const ProviderRules& provider_rules();

}  // namespace hexfit
