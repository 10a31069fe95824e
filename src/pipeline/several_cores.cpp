#include "pipeline/several_cores.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/parallel.h"
#include "cost/prices.h"
#include "tile/cores.h"

namespace hexfit {
namespace {

struct Option {
  Candidate candidate;
  double ms = 0;  ///< Compute, DDR and link, one after another.
};

/// The VTCM that the search is told it has, as multiples of one core's. Copies and staging take part of the cores'
/// sum, and how much is known only afterwards, so several are tried. The first always fits.
std::vector<double> pooled_sizes(int cores, Effort effort) {
  if (effort == Effort::kQuick) return {1, 1 + 0.4 * (cores - 1)};
  return {1, 1 + 0.2 * (cores - 1), 1 + 0.45 * (cores - 1), 1 + 0.75 * (cores - 1)};
}

std::int64_t ddr_bytes(const Traffic& traffic) { return traffic.read_total() + traffic.write_total(); }

std::vector<Option> options_for(Plan draft, const Candidate& pooled, const Memory& memory) {
  const auto prices = prices_of(draft.target);
  draft.tilings = pooled.tilings;
  draft.steps = pooled.schedule.steps;
  std::vector<Option> options;
  for (Spread& spread : spread_over_cores(std::move(draft), pooled.schedule.workload, memory.capacity)) {
    Traffic traffic = simulate_eviction(spread.workload, memory.capacity);
    traffic.inter_core = spread.inter_core;
    const double ms = spread.compute_ms + static_cast<double>(ddr_bytes(traffic)) * prices[Term::kDdrByte] +
                      static_cast<double>(spread.inter_core) * prices[Term::kLinkByte];
    options.push_back({{.regions = pooled.regions,
                        .tilings = std::move(spread.tilings),
                        .schedule = {pooled.schedule.steps, std::move(spread.workload)},
                        .traffic = traffic},
                       ms});
  }
  return options;
}

}  // namespace

Candidate best_shared_schedule(const Plan& draft, const Memory& memory, const Policy& policy) {
  const std::vector<double> sizes = pooled_sizes(draft.cores, policy.effort);
  std::vector<std::vector<Option>> options(sizes.size());
  std::int64_t one_core = 0;
  parallel_for(sizes.size(), policy.threads, [&](std::size_t i) {
    Memory pooled = memory;
    pooled.capacity =
        static_cast<std::int64_t>(sizes[i] * static_cast<double>(memory.capacity)) / memory.block * memory.block;
    try {
      const Candidate candidate = best_schedule(draft.graph, pooled, policy);
      if (i == 0) one_core = ddr_bytes(candidate.traffic);
      options[i] = options_for(draft, candidate, memory);
    } catch (const Unmet&) {
      if (i == 0) throw;
    }
  });

  // More cores should never cost more DDR traffic, even where that would be a little quicker.
  const auto rank = [&](const Option& option) {
    return std::pair(std::max(ddr_bytes(option.candidate.traffic), one_core), option.ms);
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
