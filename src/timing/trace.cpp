// A plan's simulated timeline, for ui.perfetto.dev.
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <iterator>

#include "base/json.h"
#include "base/text.h"
#include "ir/graph.h"
#include "plan/occupancy.h"
#include "plan/sizes.h"
#include "timing/simulate.h"
#include "timing/timeline.h"

namespace hexfit {
namespace {

std::string json_string(const std::string& text) { return Json(printable(text)).dump(); }

/// To the viewer's nanoseconds. Both ends of a slice are rounded, so that neighbours never overlap.
double microseconds(double ms) { return std::round(ms * 1e6) / 1e3; }

std::string data_args(const Tensor& tensor, const Dims& shape, std::int64_t bytes) {
  return fmt::format(R"("bytes":{},"shape":"{}","dtype":"{}")", bytes, to_string(shape), name(tensor.stored));
}

/// Writes one plan as a process: a track of layers, a track for each resource, and a counter.
class ProcessWriter {
 public:
  ProcessWriter(const TracedPlan& traced, int process, std::string& text)
      : plan_(*traced.plan),
        playback_(simulate(*traced.input, prices_of(plan_.machine.target))),
        edges_(step_edges(playback_, plan_.steps.size())),
        process_(process),
        text_(text) {}

  void write(const std::string& title) {
    fmt::format_to(std::back_inserter(text_), R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})",
                   process_, json_string(title));
    name_track(layer_track(), "layers");
    for (int i = 0; i < kResources; ++i) name_track(track(static_cast<Resource>(i)), name(static_cast<Resource>(i)));
    write_layers();
    for (const Activity& activity : playback_.activities) write_activity(activity);
    write_counter();
  }

 private:
  // Track ids differ between processes, as those of threads would.
  [[nodiscard]] int layer_track() const { return process_ * 100; }
  [[nodiscard]] int track(Resource resource) const { return layer_track() + static_cast<int>(resource) + 1; }

  [[nodiscard]] const Tensor& layer_at(std::size_t step) const {
    return to_blame(plan_.graph, plan_.steps[step].kernel);
  }

  auto next_event() { return std::back_inserter(text_ += ",\n"); }

  void name_track(int track, std::string_view title) {
    fmt::format_to(next_event(), R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":"{}"}}}})",
                   process_, track, title);
  }

  void write_slice(int track, const std::string& title, double start_ms, double end_ms, std::string_view args) {
    fmt::format_to(next_event(), R"({{"ph":"X","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{{}}}}})",
                   json_string(title), process_, track, microseconds(start_ms),
                   microseconds(end_ms) - microseconds(start_ms), args);
  }

  /// A slice for each run of steps of one layer, with the whole result of the run's last kernel.
  void write_layers() {
    for (std::size_t first = 0, end = 0; first < plan_.steps.size(); first = end) {
      const std::string& layer = layer_name(layer_at(first));
      while (end < plan_.steps.size() && layer_name(layer_at(end)) == layer) ++end;
      const Tensor& result = layer_at(end - 1);
      write_slice(layer_track(), layer, edges_[first], edges_[end],
                  fmt::format(R"("step":{},"tasks":{},{})", first, end - first,
                              data_args(result, result.shape, packed_size(result))));
    }
  }

  void write_activity(const Activity& activity) {
    constexpr std::array kVerbs{"load", "gather", "fill", "store", "spill", "move"};
    std::string title = "call";
    std::string args = fmt::format(R"("step":{})", activity.step);
    if (activity.transfer >= 0) {
      const Transfer& transfer = plan_.transfers[activity.transfer];
      const Stay& stay = plan_.stays[transfer.stay];
      const Tensor& tensor = plan_.graph[stay.buffer.tensor];
      title = fmt::format("{} {}", kVerbs[static_cast<int>(transfer.kind)], tensor.name);
      args += fmt::format(R"(,"address":{},{})", stay.address,
                          data_args(tensor, shape_of(stay.buffer), transfer_size(plan_, transfer)));
    } else if (activity.demand >= 0) {
      const Task& task = plan_.steps[activity.step];
      const Tensor& kernel = plan_.graph[task.kernel];
      const Box tile = plan_.slice(task).out;
      title = layer_name(kernel);
      args += "," + data_args(kernel, tile.extents(), packed_size(kernel, tile));
    }
    write_slice(track(activity.resource), title, activity.start, activity.end, args);
  }

  /// A buffer that is not a tile has the shape of the result that it serves.
  [[nodiscard]] Dims shape_of(const BufferRef& buffer) const {
    const Tiling& tiling = plan_.tilings[index(buffer.tensor)];
    if (buffer.kind == BufferKind::kTile) return tiling.tiles.box(buffer.cell).extents();
    const std::int32_t cell = buffer.kind == BufferKind::kAccumulator ? buffer.cell : plan_.steps[buffer.cell].cell;
    return tiling.tasks.box(cell).extents();
  }

  void write_counter() {
    std::vector<std::int64_t> held = bytes_by_step(plan_, plan_.stays);
    held.push_back(0);
    for (std::size_t step = 0; step < held.size(); ++step) {
      if (step > 0 && held[step] == held[step - 1]) continue;
      fmt::format_to(next_event(), R"({{"ph":"C","name":"VTCM in use","pid":{},"ts":{:.3f},"args":{{"bytes":{}}}}})",
                     process_, microseconds(edges_[step]), held[step]);
    }
  }

  const Plan& plan_;
  Playback playback_;
  std::vector<double> edges_;
  int process_;
  std::string& text_;
};

}  // namespace

std::string trace_json(std::span<const TracedPlan> plans) {
  std::string text = "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n";
  for (std::size_t i = 0; i < plans.size(); ++i) {
    if (i > 0) text += ",\n";
    ProcessWriter(plans[i], static_cast<int>(i) + 1, text).write(plans[i].title);
  }
  return text + "\n]}\n";
}

}  // namespace hexfit
