// The changes that a user could really make to a call, for `advise` to try.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "app/answer/answer.h"

namespace hexfit {

/// Changes of one kind exclude each other.
enum class ChangeKind : std::uint8_t {
  kBudget,
  kLevel,
  kCores,
  kCacheUpdate,
  kCacheBits,
  kPrecision,
  kInputSize,
  kChunk,
  kSeveral
};

struct Change {
  ChangeKind kind = ChangeKind::kSeveral;
  Settings settings;
  std::string what;
  std::string caveat;  ///< What it costs the user besides the work; empty if the outputs stay the same.
};

[[nodiscard]] std::vector<Change> possible_changes(const Answer& now);

/// Of changes that each help, best first: the best of each kind at once. Leaves out those that change the task itself,
/// such as the input size, and gives no settings if fewer than two remain.
[[nodiscard]] Change combined(const std::vector<Change>& helpful);

}  // namespace hexfit
