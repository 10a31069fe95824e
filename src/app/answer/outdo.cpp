#include "app/answer/outdo.h"

#include <algorithm>
#include <array>

#include "planner/residency/dumps.h"

namespace hexfit {
namespace {

constexpr double kMostSlower = 1.02;
constexpr double kNearlyAsLittle = 1.01;  ///< A plan that outdoes the forecast with this much traffic ends the search.
constexpr std::size_t kMostTasks = 30'000;  ///< A larger plan is made again only if it moves too much.
constexpr std::size_t kFewTasks = 5000;

struct Variant {
  Policy policy;
  bool fused_attention = true;
};

constexpr auto kChanges = std::to_array<void (*)(Variant&)>({
    // Free room spares moves on chip, and lets reads start early.
    [](Variant& v) { v.policy.headroom += 0.02; },
    // Smaller tiles hide their reads better.
    [](Variant& v) { v.policy.fineness *= 5; },
    [](Variant& v) { v.policy.largest_task /= 2; },
    [](Variant& v) { v.policy.region_share *= 0.7; },
    // A fused attention has its biases summed ahead, which can be larger than they are apart.
    [](Variant& v) { v.fused_attention = false; },
    // Fewer tasks take less time to start.
    [](Variant& v) { v.policy.task_charge *= 16; },
    [](Variant& v) { v.policy.largest_task /= 4; },
    [](Variant& v) { v.policy.region_share *= 0.5; },
});

/// Less is better.
struct Rank {
  double excess_bytes = 0;
  double excess_ms = 0;
  double bytes = 0;
  friend auto operator<=>(const Rank&, const Rank&) = default;

  [[nodiscard]] bool outdoes() const { return excess_bytes == 0 && excess_ms == 0; }
};

Rank rank_of(const Plan& plan, const Estimate& time, const Forecast& forecast) {
  const auto bytes = static_cast<double>(plan.traffic.read_total() + plan.traffic.write_total());
  return {std::max(0.0, bytes - static_cast<double>(forecast.basis.total())),
          std::max(0.0, time.latency.expected - kMostSlower * forecast.estimate.latency.expected), bytes};
}

/// Whether the variant's plan is better, and is now the answer's.
bool try_variant(const Variant& variant, const Model& imported, const Forecast& forecast, Answer& answer) {
  const Request& request = answer.request;
  std::optional<Model> unfused;
  if (!variant.fused_attention) {
    SimplifyOptions passes = request.simplify;
    passes.disabled.emplace_back("attention");
    unfused = choose_precision(simplify(imported, passes), request.precision);
  }
  const Model& model = unfused ? *unfused : answer.model;
  Planned<Plan> plan = make_plan(model, answer.plan.machine, request.precision, variant.policy);
  if (!plan || (answer.plan.fits() && forecast.fits() && !plan->fits())) return false;
  Estimate time = estimate(*plan, model);
  const Rank best = rank_of(answer.plan, answer.estimate, forecast);
  const Rank other = rank_of(*plan, time, forecast);
  // More traffic is accepted only from a plan that does outdo the forecast.
  if (other >= best || (!other.outdoes() && other.bytes > best.bytes)) return false;
  answer.plan = std::move(*plan);
  answer.estimate = std::move(time);
  return true;
}

}  // namespace

void outdo_forecast(Answer& answer, const Model& imported) {
  const Policy& policy = answer.request.policy;
  // The forecast of a model that is partly on the CPU is for less than our plan is.
  if (!answer.forecast || policy.effort == Effort::kQuick || answer.times_npu_parts_only()) return;
  const Forecast& forecast = *answer.forecast;
  const auto rank = [&] { return rank_of(answer.plan, answer.estimate, forecast); };
  const Rank first = rank();
  if (first.outdoes() || (first.excess_bytes == 0 && answer.plan.steps.size() > kMostTasks)) return;

  // Each change alone, and if that is not enough, each together with the best of them.
  Variant best{policy};
  const int rounds = answer.plan.steps.size() <= kFewTasks ? 2 : 1;
  for (int round = 0; round < rounds && !rank().outdoes() && (round == 0 || rank() < first); ++round) {
    const Variant base = best;
    for (const auto change : kChanges) {
      Variant variant = base;
      change(variant);
      if (try_variant(variant, imported, forecast, answer)) best = variant;
      // Looking on for less traffic is worth the time only with a small plan.
      const bool is_small = answer.plan.steps.size() <= kFewTasks;
      if (rank().outdoes() && (!is_small || rank().bytes <= kNearlyAsLittle * first.bytes)) break;
    }
  }
  if (!policy.dump_mps.empty()) placing::write_dumps(answer.plan.problems, policy.dump_mps);
}

}  // namespace hexfit
