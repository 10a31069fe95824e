#include "app/report/explanation.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/report/plan_json.h"
#include "app/report/time_report.h"
#include "app/study/pressure.h"
#include "base/text.h"
#include "plan/sizes.h"

namespace hexfit {
namespace {

class Explainer {
 public:
  Explainer(const Answer& answer, std::size_t most_rows)
      : forecast_(answer.judged_forecast()),
        plan_(answer.judged_plan()),
        estimate_(answer.judged_estimate()),
        most_rows_(most_rows) {}

  Explanation run(const Model& model, const std::optional<std::string>& layer) {
    result_.json =
        Json::object({{"explains", forecast_ != nullptr ? "forecast" : "plan"}, {"verdict", verdict(plan_)}});
    result_.sections.push_back(
        {forecast_ != nullptr
             ? "This follows hexfit's imitation of Qualcomm's compiler. `hexfit plan` corrects its bytes "
               "for what the real one is known to do, so the totals there differ."
             : "This follows hexfit's own plan, which no device runs."});
    if (layer) {
      kernels_ = kernels_named(model, plan_, *layer);
      add_kernels();
    } else {
      add_time();
    }
    add_tight_spot(layer ? "During that layer, the most memory" : "The most memory");
    add_detours(layer.has_value());
    return std::move(result_);
  }

 private:
  [[nodiscard]] const std::string& name_of(TensorId id) const {
    return plan_.graph[id].starts_in_ddr() ? plan_.graph[id].name : layer_name(plan_.graph[id]);
  }

  void add(ReportSection section) {
    if (section.rows.size() > most_rows_ + 2) {
      const std::size_t more = section.rows.size() - most_rows_ - 1;
      section.rows.resize(most_rows_ + 1);
      section.rows.push_back({fmt::format("and {} more (see --json)", more)});
    }
    if (section.rows.size() == 1) section.rows.clear();
    result_.sections.push_back(std::move(section));
  }

  void add_time() {
    constexpr std::size_t kLayersShown = 8;
    result_.json["time"] = time_json(estimate_);
    add({fmt::format("It takes about {} ms. The slowest layers, each with the nodes that run as one with it:",
                     format_figure(estimate_.latency.expected)),
         slowest_layer_rows(estimate_, kLayersShown), kTimeAlignment});
    add({"By type of operator:", operator_rows(estimate_), kTimeAlignment});
  }

  void add_kernels() {
    Rows rows{{"step", "output", "size", "stored", "pieces", "time"}};
    result_.json["kernels"] = Json::list(kernels_, [&](TensorId id) {
      const Tensor& tensor = plan_.graph[id];
      const auto tasks = std::ranges::count(plan_.steps, id, &Task::kernel);
      const auto timed = std::ranges::find(estimate_.layers, layer_name(tensor), &LayerTime::layer);
      const TimeShares time = timed == estimate_.layers.end() ? TimeShares{} : timed->time;
      const std::string layout = tensor.layout.flat() ? "flat" : "blocks of " + to_string(tensor.layout.block);
      rows.push_back({name_of(id), fmt::format("{} {}", to_string(tensor.shape), name(tensor.stored)),
                      format_bytes(padded_size(tensor)), layout, format_count(tasks),
                      fmt::format("{} ms, {}", format_figure(time.total()), bound_phrase(time))});
      return Json::object({{"layer", name_of(id)},
                           {"tensor", tensor.name},
                           {"shape", Json::list(tensor.shape)},
                           {"dtype", name(tensor.stored)},
                           {"bytes", padded_size(tensor)},
                           {"layout", layout},
                           {"tasks", tasks},
                           {"layer_ms", time.total()},
                           {"bound", time.bound()}});
    });
    add(
        {"The steps that do its work. The NPU computes an output in pieces, and stores it flat or in blocks of one "
         "shape, which are padded at the edges:",
         rows, "llrlrl"});
  }

  void add_tight_spot(std::string_view subject) {
    const std::optional<TightSpot> spot = tightest_step(plan_, kernels_);
    result_.json["tightest"] = Json();
    if (!spot) return;
    Rows rows{{"tensor", "needed", "on chip", "last read by"}};
    Json tensors = Json::list(spot->tensors, [&](const LiveTensor& live) {
      const Tensor& tensor = plan_.graph[live.tensor];
      rows.push_back({name_of(live.tensor) + (tensor.role == Role::kWeight ? " (weight)" : ""),
                      format_bytes(live.alive), format_bytes(live.held), name_of(live.last_reader)});
      return Json::object({{"tensor", tensor.name},
                           {"layer", name_of(live.tensor)},
                           {"alive_bytes", live.alive},
                           {"on_chip_bytes", live.held},
                           {"needed_until", name_of(live.last_reader)}});
    });
    result_.json["tightest"] = Json::object(
        {{"step", spot->step}, {"layer", name_of(spot->kernel)}, {"alive_bytes", spot->alive}, {"tensors", tensors}});
    add({fmt::format("{} is needed at {}: {} for tensors that are in use or kept for later. The on-chip memory (VTCM) "
                     "holds {}.",
                     subject, name_of(spot->kernel), format_bytes(spot->alive), format_bytes(plan_.machine.vtcm)),
         rows, "lrrl"});
  }

  void add_detours(bool of_layer) {
    Rows rows{{"module and tensor", "moved", "leaves the chip during", "last fetched for"}};
    const auto add_detour = [&](const Detour& detour) {
      const auto& [id, traffic, reader] = detour.moved;
      rows.push_back({"  " + name_of(id) + (traffic.spill > 0 ? "" : " (read again)"),
                      format_bytes(traffic.avoidable()), name_of(detour.displaced_by), name_of(reader)});
      return Json::object({{"tensor", plan_.graph[id].name},
                           {"layer", name_of(id)},
                           {"spill", traffic.spill},
                           {"fill", traffic.fill},
                           {"reread", traffic.reread},
                           {"displaced_by", name_of(detour.displaced_by)},
                           {"last_reader", name_of(reader)}});
    };
    result_.json["modules"] = Json::list(detours_by_module(plan_, kernels_), [&](const ModuleDetours& module) {
      rows.push_back({module.module, format_bytes(module.bytes)});
      return Json::object(
          {{"module", module.module}, {"bytes", module.bytes}, {"tensors", Json::list(module.detours, add_detour)}});
    });
    const char* scope = of_layer ? " by or for that layer" : "";
    add({rows.size() == 1
             ? fmt::format("Nothing is spilled or read twice{}.", scope)
             : fmt::format("What is spilled or read twice{}, with the bytes that it moves to and from main memory:",
                           scope),
         rows, "lrll"});
  }

  const Forecast* forecast_;
  const Plan& plan_;
  const Estimate& estimate_;
  std::size_t most_rows_;
  std::vector<TensorId> kernels_;
  Explanation result_;
};

}  // namespace

Explanation explain(const Answer& answer, const std::optional<std::string>& layer, std::size_t most_rows) {
  return Explainer(answer, most_rows).run(answer.model, layer);
}

}  // namespace hexfit
