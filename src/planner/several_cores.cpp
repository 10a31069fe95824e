#include "planner/several_cores.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/parallel.h"
#include "planner/cores/cores.h"
#include "timing/prices.h"

namespace hexfit {
namespace {

struct Option {
  Candidate candidate;
  double ms = 0;  ///< Compute, DDR and link, one after another.
};

/// One search with more VTCM than a core has. Copies and staging take part of the cores' sum, and how much is known
/// only afterwards, so several are tried.
struct Pooling {
  double share = 0;     ///< Of the other cores' VTCM.
  int loops = 2;        ///< With one, the cores find an axis that is uncut, on which all shares line up.
  int task_charge = 1;  ///< Times the cores: a task that is shared out must be larger to be worth starting.
};

std::vector<Pooling> poolings(Effort effort) {
  if (effort == Effort::kQuick) return {{0.45, 1, 1}};
  return {{0.2, 2, 4}, {0.45, 2, 4}, {0.75, 2, 4}, {0.75, 1, 1}};
}

std::int64_t ddr_bytes(const Traffic& traffic) { return traffic.read_total() + traffic.write_total(); }

std::vector<Option> options_for(Plan draft, const Candidate& pooled, const Memory& memory) {
  const auto prices = prices_of(draft.target);
  draft.tilings = pooled.tilings;
  draft.steps = pooled.schedule.steps;
  std::vector<Option> options;
  for (Spread& spread : spread_over_cores(std::move(draft), pooled.schedule.workload, memory.capacity)) {
    Simulation simulated = simulate_eviction(spread.workload, memory.capacity);
    simulated.traffic.inter_core = spread.inter_core;
    const double ms = spread.compute_ms + static_cast<double>(ddr_bytes(simulated.traffic)) * prices[Term::kDdrByte] +
                      static_cast<double>(spread.inter_core) * prices[Term::kLinkByte];
    options.push_back({{.regions = pooled.regions,
                        .tilings = std::move(spread.tilings),
                        .schedule = {pooled.schedule.steps, std::move(spread.workload)},
                        .simulated = std::move(simulated)},
                       ms});
  }
  return options;
}

std::vector<Option> pooled_options(const Plan& draft, const Pooling& pooling, const Memory& memory,
                                   const Policy& policy) {
  const double size = 1 + pooling.share * (draft.cores - 1);
  Memory pooled = memory;
  pooled.capacity =
      static_cast<std::int64_t>(size * static_cast<double>(memory.capacity)) / memory.block * memory.block;
  Policy coarser = policy;
  coarser.region_loops = std::min(policy.region_loops, pooling.loops);
  coarser.task_charge *= std::int64_t{pooling.task_charge} * draft.cores;
  // A task may pass one core's VTCM, since shares shrink most of it. If then one does not fit, none may.
  for (const double largest : {1.5, 1.0}) {
    coarser.largest_task = std::min(policy.largest_task, largest / size);
    try {
      std::vector<Option> options = options_for(draft, best_schedule(draft.graph, pooled, coarser), memory);
      if (!options.empty()) return options;
    } catch (const Unmet&) {
      break;  // The schedule for one core's VTCM says whether the model fits at all.
    }
  }
  return {};
}

}  // namespace

Candidate best_shared_schedule(const Plan& draft, const Memory& memory, const Policy& policy) {
  const Candidate alone = best_schedule(draft.graph, memory, policy);
  const std::int64_t one_core = ddr_bytes(alone.traffic());
  const std::vector<Pooling> tries = poolings(policy.effort);
  std::vector<std::vector<Option>> options(tries.size() + 1);
  parallel_for(options.size(), policy.threads, [&](std::size_t i) {
    options[i] = i == 0 ? options_for(draft, alone, memory) : pooled_options(draft, tries[i - 1], memory, policy);
  });

  // More cores should never cost more DDR traffic, even where that would be a little quicker.
  const auto rank = [&](const Option& option) {
    return std::pair(std::max(ddr_bytes(option.candidate.traffic()), one_core), option.ms);
  };
  Option* best = nullptr;
  for (std::vector<Option>& list : options) {
    for (Option& option : list) {
      if (best == nullptr || rank(option) < rank(*best)) best = &option;
    }
  }
  if (best == nullptr) throw Bug("tasks that fit one core could not be shared among several");
  return std::move(best->candidate);
}

}  // namespace hexfit
