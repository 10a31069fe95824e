// The search for a schedule when several cores, each with its own VTCM, work on every task together.
#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/parallel.h"
#include "planner/cores/cores.h"
#include "planner/search.h"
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
  if (effort == Effort::kQuick) return {{.share = 0.45, .loops = 1}};
  return {{.share = 0.2, .task_charge = 4},
          {.share = 0.45, .task_charge = 4},
          {.share = 0.75, .task_charge = 4},
          {.share = 0.75, .loops = 1}};
}

std::vector<Option> options_for(const Kernels& kernels, const Machine& machine, const Candidate& pooled,
                                const Memory& memory) {
  const UnitPrices prices = prices_of(machine.target);
  const OrderedTasks& order = pooled.order;
  std::vector<Option> options;
  for (CoreAssignment& assignment :
       assign_cores({machine, kernels.graph, pooled.tilings, order.steps}, order.workload, memory.capacity)) {
    placing::Residency residency = placing::quick_residency(assignment.workload, memory);
    const double ms = assignment.compute_ms + static_cast<double>(residency.traffic.total()) * prices[Term::kDdrByte] +
                      static_cast<double>(assignment.inter_core) * prices[Term::kLinkByte];
    options.push_back({{.partition = pooled.partition,
                        .tilings = std::move(assignment.tilings),
                        .order = {order.steps, std::move(assignment.workload), order.method},
                        .residency = std::move(residency),
                        .inter_core = assignment.inter_core},
                       ms});
  }
  return options;
}

}  // namespace

Planned<Candidate> share_among_cores(const Kernels& kernels, const Machine& machine, const Policy& policy,
                                     const OneCoreSearch& search) {
  const Memory memory = memory_of(machine, policy.usable_share);
  const auto pooled_options = [&](const Pooling& pooling) {
    const double size = 1 + pooling.share * (machine.cores - 1);
    Policy coarser = policy;
    coarser.region_loops = std::min(policy.region_loops, pooling.loops);
    coarser.task_charge *= std::int64_t{pooling.task_charge} * machine.cores;
    std::vector<Option> options;
    // A task may pass one core's VTCM, since shares shrink most of it. If then one does not fit, none may.
    for (const double largest : {1.5, 1.0}) {
      coarser.largest_task = std::min(policy.largest_task, largest / size);
      const Planned<Candidate> pooled = search(memory.times(size), coarser);
      if (pooled) options = options_for(kernels, machine, *pooled, memory);
      if (!pooled || !options.empty()) break;
    }
    return options;
  };

  Planned<Candidate> alone = search(memory, policy);
  if (!alone) return alone;
  const std::vector<Pooling> tries = poolings(policy.effort);
  std::vector<std::vector<Option>> options(tries.size() + 1);
  parallel_for(options.size(), policy.threads, [&](std::size_t i) {
    options[i] = i == 0 ? options_for(kernels, machine, *alone, memory) : pooled_options(tries[i - 1]);
  });

  // More cores should never cost more DDR traffic, even where that would be a little quicker.
  const auto rank = [&](const Option& option) {
    return std::pair(std::max(option.candidate.traffic().total(), alone->traffic().total()), option.ms);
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
