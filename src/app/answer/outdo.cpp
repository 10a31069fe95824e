#include "app/answer/outdo.h"

#include <algorithm>
#include <array>

#include "planner/residency/dumps.h"

namespace hexfit {
namespace {

constexpr double kMostSlower = 1.02;
constexpr double kNearlyAsLittle = 1.01;  ///< A plan that outdoes the forecast with this much traffic ends the search.
constexpr std::size_t kMostTasks = 30'000;  ///< A larger plan is made again only if it moves too much.

struct Variant {
  double fineness = 1;
  double largest_task = 1;
  std::int64_t task_charge = 1;  ///< A factor.
  double headroom = 0;
  double region_share = 1;
  bool fused_attention = true;
};

/// Smaller tiles hide their reads better, free room lets reads start early and spares moves, fewer tasks take less time
/// to start, and a fused attention has its biases summed ahead, which can be larger than they are apart.
constexpr auto kVariants = std::to_array<Variant>({{.fineness = 5},
                                                   {.headroom = 0.02},
                                                   {.largest_task = 0.5},
                                                   {.fineness = 0.25, .task_charge = 256},
                                                   {.region_share = 0.7},
                                                   {.fused_attention = false},
                                                   {.largest_task = 0.25},
                                                   {.fineness = 5, .largest_task = 0.25},
                                                   {.region_share = 0.5}});

std::int64_t through_ddr(const Plan& plan) { return plan.traffic.read_total() + plan.traffic.write_total(); }

}  // namespace

void outdo_forecast(Answer& answer, const Model& imported) {
  const Request& request = answer.request;
  // The forecast of a model that is partly on the CPU is for less than our plan is.
  if (request.policy.effort == Effort::kQuick || answer.times_npu_parts_only()) return;
  const Forecast& forecast = answer.forecast.value();
  const auto most_bytes = static_cast<double>(forecast.basis.total());
  // Less is better: by how much it moves more, by how much it is too slow, and then what it moves.
  const auto rank = [&](const Plan& plan, const Estimate& time) {
    const auto bytes = static_cast<double>(through_ddr(plan));
    return std::array{std::max(0.0, bytes - most_bytes),
                      std::max(0.0, time.latency.expected - kMostSlower * forecast.estimate.latency.expected), bytes};
  };
  const auto first = rank(answer.plan, answer.estimate);
  if (first[0] == 0 && (first[1] == 0 || answer.plan.steps.size() > kMostTasks)) return;

  auto best = first;
  for (const Variant& variant : kVariants) {
    Policy policy = request.policy;
    policy.fineness *= variant.fineness;
    policy.largest_task = std::min(policy.largest_task, variant.largest_task);
    policy.region_share = variant.region_share;
    policy.headroom = variant.headroom;
    policy.task_charge *= variant.task_charge;
    std::optional<Model> unfused;
    if (!variant.fused_attention) {
      SimplifyOptions passes = request.simplify;
      passes.disabled.emplace_back("attention");
      unfused = choose_precision(simplify(imported, passes), request.precision);
      if (unfused->graph.size() == answer.model.graph.size()) continue;
    }
    const Model& model = unfused ? *unfused : answer.model;
    Planned<Plan> plan = make_plan(model, answer.plan.machine, request.precision, policy);
    if (!plan || (answer.plan.fits() && !plan->fits() && best[0] == 0)) continue;
    Estimate time = estimate(*plan, model);
    // More traffic is accepted only from a plan that does outdo the forecast.
    const auto other = rank(*plan, time);
    if (other >= best || (other[1] > 0 && other[2] > best[2])) continue;
    best = other;
    answer.plan = std::move(*plan);
    answer.estimate = std::move(time);
    if (best[0] == 0 && best[1] == 0 && best[2] <= kNearlyAsLittle * first[2]) break;
  }
  if (!request.policy.dump_mps.empty()) placing::write_dumps(answer.plan.problems, request.policy.dump_mps);
}

}  // namespace hexfit
