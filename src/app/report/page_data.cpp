#include "app/report/page_data.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <ranges>
#include <unordered_map>

#include "app/study/pressure.h"
#include "base/text.h"
#include "plan/cores.h"
#include "plan/sizes.h"
#include "timing/simulate.h"
#include "timing/timeline.h"

namespace hexfit {
namespace {

/// A column of integers as one string, since a plan may have millions and neighbours differ little. Each is its
/// difference from the last in Base64 VLQ, as in a source map: the sign in the lowest bit, then five bits to a digit,
/// least first, with 32 added to every digit but the last.
class PackedColumn {
 public:
  void add(std::int64_t value) {
    constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const std::int64_t change = value - last_;
    std::uint64_t rest = 2 * static_cast<std::uint64_t>(std::abs(change)) + (change < 0 ? 1 : 0);
    for (; rest >= 32; rest /= 32) text_ += kDigits[32 + rest % 32];
    text_ += kDigits[rest];
    last_ = value;
  }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::int64_t last_ = 0;
};

template <typename Items, typename Field = std::identity>
Json packed_column(const Items& items, Field field = {}) {
  PackedColumn column;
  for (const auto& item : items) column.add(static_cast<std::int64_t>(std::invoke(field, item)));
  return column.text();
}

/// The limit keeps the differences in range, whatever sizes a model or speeds a target states.
std::int64_t whole_count(double value) { return std::llround(std::fmin(value, 1e18)); }
std::int64_t whole_nanoseconds(double ms) { return whole_count(ms * 1e6); }

/// The rows of `Estimate::layers`.
class LayerRows {
 public:
  LayerRows(const Graph& graph, const Estimate& estimate) : graph_(graph) {
    for (const LayerTime& layer : estimate.layers) rows_.emplace(layer.layer, rows_.size());
  }

  /// Of the layer that computes the tensor; -1 if no task does.
  [[nodiscard]] std::int64_t of(TensorId id) const {
    if (graph_[id].role != Role::kComputed) return -1;
    const auto row = rows_.find(layer_name(to_blame(graph_, id)));
    return row == rows_.end() ? -1 : row->second;
  }

 private:
  const Graph& graph_;
  std::unordered_map<std::string_view, std::int64_t> rows_;
};

/// What the model asks for, without the chip's padding.
struct LayerWork {
  double macs = 0;
  double elements = 0;
  TensorId result{};  ///< Of its last task.
};

Json layer_columns(const Plan& plan, const Estimate& estimate, const LayerRows& rows) {
  std::vector<LayerWork> works(estimate.layers.size());
  for (const Task& task : plan.steps) {
    const Operator& op = *plan.graph[task.kernel].op;
    const Slice slice = plan.slice(task);
    LayerWork& work = works[rows.of(task.kernel)];
    if (!op.only_moves_data()) work.macs += static_cast<double>(op.work(slice).macs());
    if (op.ends_chain(slice)) work.elements += static_cast<double>(slice.out.elements());
    work.result = task.kernel;
  }
  const std::vector<LayerTime>& layers = estimate.layers;
  const auto times = [&](double TimeShares::* cause) {
    return packed_column(layers, [&](const LayerTime& layer) { return whole_nanoseconds(layer.time.*cause); });
  };
  return Json::object(
      {{"name", Json::list(layers, [](const LayerTime& layer) { return printable(layer.layer); })},
       {"op", Json::list(layers, [](const LayerTime& layer) { return printable(layer.op); })},
       {"result", packed_column(works, &LayerWork::result)},
       {"macs", packed_column(works, [](const LayerWork& work) { return whole_count(work.macs); })},
       {"elements", packed_column(works, [](const LayerWork& work) { return whole_count(work.elements); })},
       {"matrix", times(&TimeShares::matrix)},
       {"vector", times(&TimeShares::vector)},
       {"ddr", times(&TimeShares::ddr)},
       {"link", times(&TimeShares::link)},
       {"overhead", times(&TimeShares::overhead)}});
}

Json tensor_columns(const Graph& graph, const LayerRows& rows) {
  const std::vector<Tensor>& all = graph.tensors;
  const auto type = [](const Tensor& tensor) {
    return to_string(tensor.shape).append(" ").append(name(tensor.stored));
  };
  const auto layer = [&](std::size_t i) { return rows.of(static_cast<TensorId>(i)); };
  return Json::object({{"name", Json::list(all, [](const Tensor& tensor) { return printable(tensor.name); })},
                       {"type", Json::list(all, type)},
                       {"role", packed_column(all, &Tensor::role)},
                       {"layer", packed_column(std::views::iota(std::size_t{0}, all.size()), layer)}});
}

Json stay_columns(const Plan& plan) {
  const std::vector<Stay>& stays = plan.stays;
  return Json::object({{"tensor", packed_column(stays, [](const Stay& stay) { return stay.buffer.tensor; })},
                       {"kind", packed_column(stays, [](const Stay& stay) { return stay.buffer.kind; })},
                       {"bytes", packed_column(stays, [&](const Stay& stay) { return held_size(plan, stay.buffer); })},
                       {"address", packed_column(stays, &Stay::address)},
                       {"first", packed_column(stays, &Stay::first)},
                       {"last", packed_column(stays, &Stay::last)}});
}

Json transfer_columns(const Plan& plan) {
  const std::vector<Transfer>& all = plan.transfers;
  return Json::object({{"kind", packed_column(all, &Transfer::kind)},
                       {"stay", packed_column(all, &Transfer::stay)},
                       {"wait", packed_column(all, &Transfer::wait)},
                       {"bytes", packed_column(all, [&](const Transfer& one) { return transfer_size(plan, one); })}});
}

/// For each resource, what it does in order of time.
Json track_columns(const Playback& playback) {
  struct Track {
    PackedColumn times;  ///< A start, then its end.
    PackedColumn step;
    PackedColumn transfer;
  };
  std::array<Track, kResources> tracks;
  for (const Activity& activity : playback.activities) {
    Track& track = tracks[static_cast<int>(activity.resource)];
    track.times.add(whole_nanoseconds(activity.start));
    track.times.add(whole_nanoseconds(activity.end));
    track.step.add(activity.step);
    track.transfer.add(activity.transfer);
  }
  Json json = Json::object();
  for (int i = 0; i < kResources; ++i) {
    json[name(static_cast<Resource>(i))] = Json::object(
        {{"times", tracks[i].times.text()}, {"step", tracks[i].step.text()}, {"transfer", tracks[i].transfer.text()}});
  }
  return json;
}

/// The roofline's limits: the best that main memory does, and the matrix unit in each arithmetic that the plan uses.
Json roof_record(const TimingInput& input, const UnitPrices& prices, int cores) {
  constexpr std::array<std::string_view, kArithmetics> kNames{"int8", "int16", "fp16"};
  Json::List peaks;
  for (int i = 0; i < kArithmetics; ++i) {
    const Term mac = Term::kMac + static_cast<Arithmetic>(i);
    if (std::ranges::any_of(input.demands, [&](const UnitCounts& demand) { return demand[mac] > 0; }))
      peaks.push_back(Json::object({{"arithmetic", kNames[i]}, {"macs_per_ms", cores / prices[mac]}}));
  }
  const double ddr = std::min({prices[Term::kDdrByte], prices[Term::kWeightByte], prices[Term::kCacheByte]});
  return Json::object({{"bytes_per_ms", 1 / std::max(ddr, prices[Term::kDmaByte])}, {"peaks", peaks}});
}

}  // namespace

Json page_data(const Plan& plan, const TimingInput& input, const Estimate& estimate) {
  const UnitPrices prices = prices_of(plan.machine.target);
  const Playback playback = simulate(input, prices);
  const LayerRows rows(plan.graph, estimate);
  const Occupancy bytes = occupancy(plan);
  Json json = Json::object({{"vtcm", plan.machine.vtcm}, {"cores", plan.machine.cores}});
  json["roof"] = roof_record(input, prices, plan.machine.cores);
  json["layers"] = layer_columns(plan, estimate, rows);
  json["tensors"] = tensor_columns(plan.graph, rows);
  json["steps"] = Json::object({{"kernel", packed_column(plan.steps, &Task::kernel)},
                                {"edge", packed_column(step_edges(playback, plan.steps.size()), whole_nanoseconds)},
                                {"held", packed_column(bytes.held)},
                                {"alive", packed_column(bytes.alive)}});
  json["stays"] = stay_columns(plan);
  json["transfers"] = transfer_columns(plan);
  json["tracks"] = track_columns(playback);
  return json;
}

}  // namespace hexfit
