// What a model file may hold. docs/files.md lists these for users.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"

namespace hexfit {

/// A file's graph, without the weights that are read in place.
inline constexpr std::int64_t kMaxGraphBytes = std::int64_t{1} << 30;
/// Nodes, attributes, tensors and names in a file.
inline constexpr std::int64_t kMaxFileEntries = 8'000'000;
/// Nodes in a file, and again once functions are inlined and loops unrolled.
inline constexpr std::int64_t kMaxNodes = 1'000'000;
inline constexpr std::int64_t kMaxTensors = 1'000'000;
/// Subgraphs within subgraphs, and functions that call functions.
inline constexpr int kMaxNesting = 30;
/// The trips of one loop, and the tensors of one sequence.
inline constexpr std::int64_t kMaxTrips = 16'384;

/// Always refuses the call, where other faults at a node may only make the answer incomplete.
class Refusal : public BadInput {
 public:
  using BadInput::BadInput;
};

class OverLimit : public Refusal {
 public:
  OverLimit(std::string_view what, std::int64_t limit)
      : Refusal(
            "the model has more than " + std::to_string(limit) + " " + std::string(what) + ", which is hexfit's limit",
            "plan a part of it, with --from and --to or as a file of its own") {}
};

}  // namespace hexfit
