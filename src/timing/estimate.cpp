#include "timing/estimate.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "base/ranges.h"
#include "base/stage_clock.h"
#include "ir/operator_types.h"
#include "ir/ops/catalogue.h"
#include "timing/simulate.h"
#include "timing/timeline.h"

namespace hexfit {
namespace {

double& share_of(TimeShares& shares, const Activity& activity) {
  if (activity.resource == Resource::kLink) return shares.link;
  if (activity.transfer >= 0) return shares.ddr;
  if (activity.resource == Resource::kControl) return shares.overhead;
  return activity.resource == Resource::kMatrix ? shares.matrix : shares.vector;
}

/// Kinds that the timed networks have. They also have attention, but only written out, which is how it is priced.
bool is_timed(const Operator& op) {
  constexpr std::array kKinds{kind::kElementwise, kind::kReshape, kind::kTranspose, kind::kSlice, kind::kConcat,
                              kind::kExpand,      kind::kPad,     kind::kConv,      kind::kPool,  kind::kConvTranspose,
                              kind::kResize,      kind::kMatMul,  kind::kAttention, kind::kRope,  kind::kReduce,
                              kind::kNormalize,   kind::kGather,  kind::kRecurrent};
  return contains(kKinds, op.kind());
}

/// Charges every activity on the critical path to its task's layer, or to the layer that waited for it.
class Attribution {
 public:
  Attribution(const Plan& plan, const Model& model, Estimate& result)
      : plan_(plan), types_(*model.source), result_(result) {
    std::unordered_map<std::string_view, std::size_t> rows;
    row_of_step_.reserve(plan.steps.size());
    for (const Task& task : plan.steps) {
      const Tensor& kernel = to_blame(plan.graph, task.kernel);
      const auto [row, is_new] = rows.try_emplace(layer_name(kernel), rows.size());
      if (is_new) result.layers.push_back({layer_name(kernel), types_.of(kernel), {}});
      row_of_step_.push_back(row->second);
    }
  }

  void add(const Activity& activity, const TimingInput& input, const UnitPrices& prices) {
    const double ms = activity.end - activity.start;
    share_of(result_.time, activity) += ms;
    if (activity.step < 0 || row_of_step_.empty()) return;
    const std::size_t step = std::min<std::size_t>(activity.step, row_of_step_.size() - 1);
    LayerTime& layer = result_.layers[row_of_step_[step]];
    share_of(layer.time, activity) += ms;
    if (activity.resource == Resource::kLink) return add_untimed("traffic between cores", layer, ms);
    if (activity.transfer >= 0) return;
    if (!is_timed(main_operator(*plan_.graph[plan_.steps[step].kernel].op))) return add_untimed(layer.op, layer, ms);
    for (int i = 0; activity.resource == Resource::kVector && i < kSlowForms; ++i) {
      const auto form = static_cast<SlowForm>(i);
      const double slow = input.demands[activity.demand][Term::kSlowElement + form] * prices[Term::kSlowElement + form];
      if (slow > 0) add_untimed(description(form), layer, slow);
    }
  }

 private:
  void add_untimed(std::string_view what, const LayerTime& layer, double ms) {
    auto entry = std::ranges::find(result_.untimed, what, &UntimedWork::what);
    if (entry == result_.untimed.end()) entry = result_.untimed.insert(entry, {std::string(what)});
    entry->layer = layer.layer;  // The path is walked backwards.
    entry->ms += ms;
  }

  const Plan& plan_;
  OperatorTypes types_;
  Estimate& result_;
  std::vector<std::size_t> row_of_step_;
};

}  // namespace

std::string_view TimeShares::bound() const {
  const std::array<std::pair<double, std::string_view>, 5> named{
      {{overhead, "overhead"}, {matrix, "matrix"}, {vector, "vector"}, {ddr, "ddr"}, {link, "link"}}};
  return std::ranges::max_element(named, {}, [](const auto& entry) { return entry.first; })->second;
}

TimeShares& TimeShares::operator+=(const TimeShares& other) {
  return *this = {matrix + other.matrix, vector + other.vector, ddr + other.ddr, link + other.link,
                  overhead + other.overhead};
}

double Estimate::untimed_share() const {
  double ms = 0;
  for (const UntimedWork& work : untimed) ms += work.ms;
  return ms > 0 ? ms / latency.expected : 0;
}

Estimate estimate(const Plan& plan, const Model& model) {
  return estimate(plan, model, timing_input(plan, model.caches));
}

Estimate estimate(const Plan& plan, const Model& model, const TimingInput& input) {
  const StageClock clock(Stage::kEstimate);
  const UnitPrices prices = prices_of(plan.machine.target);
  const Playback playback = simulate(input, prices);
  Estimate result;
  result.latency = with_margins(latency_range(playback), plan.machine.target);
  Attribution attribution(plan, model, result);
  for (std::int32_t at = playback.last; at >= 0; at = playback.activities[at].cause) {
    attribution.add(playback.activities[at], input, prices);
  }
  std::ranges::stable_sort(result.untimed, std::greater{}, &UntimedWork::ms);
  if (!plan.fits()) {
    result.spill_ms = std::max(0.0, playback.duration() - simulate(with_spills_scaled(input, 0), prices).duration());
  }
  result.compute_path_ms = simulate({input.demands, input.steps, {}, {}}, prices).duration();
  return result;
}

std::vector<LayerTime> slowest_layers(const Estimate& estimate, std::size_t most) {
  std::vector<LayerTime> layers = estimate.layers;
  std::ranges::stable_sort(layers, std::greater{}, [](const LayerTime& layer) { return layer.time.total(); });
  layers.resize(std::min(layers.size(), most));
  return layers;
}

std::vector<OperatorTime> time_by_operator(const Estimate& estimate) {
  std::vector<OperatorTime> sums;
  for (const LayerTime& layer : estimate.layers) {
    auto sum = std::ranges::find(sums, layer.op, &OperatorTime::op);
    if (sum == sums.end()) sum = sums.insert(sum, {layer.op});
    ++sum->layers;
    sum->time += layer.time;
  }
  std::ranges::stable_sort(sums, std::greater{}, [](const OperatorTime& sum) { return sum.time.total(); });
  return sums;
}

}  // namespace hexfit
