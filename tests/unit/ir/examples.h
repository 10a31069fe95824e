// Seeded operators of every kind, each with inputs that are valid for it.
#pragma once

#include <random>
#include <string_view>
#include <vector>

#include "ir/ops/operator.h"

namespace hexfit::test {

struct Random {
  std::mt19937_64 engine;

  /// Both ends are included.
  std::int64_t between(std::int64_t lo, std::int64_t hi) { return lo + engine() % (hi - lo + 1); }
  int axis(int rank) { return static_cast<int>(between(0, rank - 1)); }
  bool coin() { return between(0, 1) == 1; }
  std::string pick(std::initializer_list<const char*> options) { return options.begin()[engine() % options.size()]; }
  Dims dims(int rank, std::int64_t lo = 1, std::int64_t hi = 5) {
    Dims result;
    while (result.size() < rank) result.push_back(between(lo, hi));
    return result;
  }
};

struct Example {
  OperatorPtr op;
  std::vector<Patch> inputs;
};

/// Throws if there is no recipe for the kind.
Example random_example(std::string_view kind, Random& random);

}  // namespace hexfit::test
