// How much of a network the NPU would take. The caller, who knows the chip, says so.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>

#include "rewrite/network/network.h"

namespace hexfit::rewrite {

struct Standing {
  int verdict = 0;   ///< Lower is better.
  int stops = 0;     ///< The nodes that stop the compile.
  int rejected = 0;  ///< Those, and the nodes that are left to the CPU.
  int npu_parts = 1;
  std::map<std::string, int> cpu_ops;  ///< Counts by operator type.

  [[nodiscard]] bool is_better_than(const Standing& other) const {
    return std::tie(verdict, stops, rejected) < std::tie(other.verdict, other.stops, other.rejected);
  }

  /// In any one respect, whatever it gains in the others.
  [[nodiscard]] bool loses_against(const Standing& other) const {
    const auto has_more = [&](const auto& entry) {
      return !other.cpu_ops.contains(entry.first) || entry.second > other.cpu_ops.at(entry.first);
    };
    return verdict > other.verdict || stops > other.stops || rejected > other.rejected || npu_parts > other.npu_parts ||
           std::ranges::any_of(cpu_ops, has_more);
  }
};

struct Rejection {
  bool stops_compile = false;
  double overflow = 0;  ///< If VTCM is the cause: what its smallest step needs, as a multiple of the budget.
};

struct Rejections {
  Standing standing;
  std::unordered_map<const Node*, Rejection> nodes;
};

}  // namespace hexfit::rewrite
