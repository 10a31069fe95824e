// Plans for the tests of checking, saving and running.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/plan.h"
#include "plan/run/run.h"

namespace hexfit {

/// A plan written out by hand, in which every tensor is one tile of 2 KiB, and VTCM holds three:
///
///   step 0: a = -x      x at 0, a at 2 KiB
///   step 1: b = x * x   b at 4 KiB; a is being spilled
///   step 2: c = -b      c at 2 KiB; a is being filled to 0
///   step 3: y = a + c   y at 4 KiB, and stored afterwards
struct HandPlan : Plan {
  enum StayOf : std::uint8_t { kX, kA, kB, kC, kAAgain, kY };
  enum TransferOf : std::uint8_t { kLoadX, kSpillA, kFillA, kStoreY };
  HandPlan();
};

/// The planner's plan for convolutions with a long skip connection, a deep product and rows chosen by index.
[[nodiscard]] Plan planned(std::int64_t vtcm_bytes, int cores = 1, double prefetch_share = 1);

/// Small whole numbers, valid as indices.
[[nodiscard]] std::vector<Array> inputs_for(const Plan& plan);
[[nodiscard]] std::vector<std::string> output_bytes(const Plan& plan);

}  // namespace hexfit
