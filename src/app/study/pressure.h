// Where a plan is short of VTCM, and what it does about it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "app/answer/attribution.h"
#include "ir/model.h"

namespace hexfit {

/// For each step, on one core. A computed buffer is *alive* from its writing to its last use, also while it is spilled;
/// data that DDR holds anyway is alive only while it is on chip.
struct Occupancy {
  std::vector<std::int64_t> held;
  std::vector<std::int64_t> alive;
};
[[nodiscard]] Occupancy occupancy(const Plan& plan);

struct LiveTensor {
  TensorId tensor{};
  std::int64_t alive = 0;  ///< A kernel's accumulators and scratch count with its output.
  std::int64_t held = 0;
  TensorId last_reader{};
};

struct TightSpot {
  std::int32_t step = 0;
  TensorId kernel{};
  std::int64_t alive = 0;
  std::vector<LiveTensor> tensors;  ///< Largest first.
};

/// The step with the most alive, among the tasks of `kernels`, or all tasks if that is empty. Nothing if there are
/// none.
[[nodiscard]] std::optional<TightSpot> tightest_step(const Plan& plan, const std::vector<TensorId>& kernels);

struct Detour {
  TensorTraffic moved;
  TensorId displaced_by{};  ///< The kernel that was running when most of it left.
};

struct ModuleDetours {
  std::string module;
  std::int64_t bytes = 0;
  std::vector<Detour> detours;
};

/// What is spilled or read again, by the module of its layer, most first. With `kernels`, only what they write, bring
/// back last, or displace.
[[nodiscard]] std::vector<ModuleDetours> detours_by_module(const Plan& plan, const std::vector<TensorId>& kernels);

/// The kernels that do the work of a node, a tensor or a module of the model. Throws BadInput, suggesting a name.
[[nodiscard]] std::vector<TensorId> kernels_named(const Model& model, const Plan& plan, const std::string& name);

}  // namespace hexfit
