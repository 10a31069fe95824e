#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/report/plan_json.h"
#include "app/report/screens.h"
#include "app/report/terminal.h"
#include "base/ranges.h"
#include "base/text.h"

namespace hexfit {
namespace {

std::vector<std::string> figure_row(const std::string& label, const VendorGraph& graph) {
  std::vector<std::string> row{label};
  for (const auto& bytes :
       {graph.spill, graph.fill, graph.read_total, graph.write_total, graph.spill_fill_buffer_bytes}) {
    row.push_back(bytes ? format_bytes(*bytes) : "-");
  }
  return row;
}

Rows figure_rows(const Answer& answer, const std::vector<VendorGraph>& graphs) {
  Rows rows{{"", "spill", "fill", "read", "written", "buffer"}, figure_row("Qualcomm's compiler", combined(graphs))};
  for (std::size_t i = 0; graphs.size() > 1 && i < graphs.size(); ++i) {
    rows.push_back(figure_row(fmt::format("  graph {} {}", i + 1, graphs[i].name), graphs[i]));
  }
  if (answer.forecast) {
    const auto& [spill, fill, read_total, write_total] = answer.forecast->traffic;
    rows.push_back(figure_row("hexfit's forecast of it",
                              {"", spill, fill, read_total, write_total, answer.forecast->spill_buffer_bytes}));
  }
  const Traffic& ours = answer.plan.traffic;
  rows.push_back(figure_row("Best plan hexfit found", {"", ours.spill, ours.fill, ours.read_total(), ours.write_total(),
                                                       answer.plan.spill_buffer_bytes}));
  return rows;
}

/// What the vendor's file was compiled for, where that is not what we planned for.
void note_mismatches(const Answer& answer, const VendorGraph& graph, std::vector<std::string>& notes) {
  const Machine& machine = answer.plan.machine;
  if (graph.vtcm_mb.value_or(0) > 0 && *graph.vtcm_mb != machine.vtcm.count() >> 20) {
    notes.push_back(
        fmt::format("It was compiled for {0} MiB of VTCM; add --vtcm {0} to compare like with like.", *graph.vtcm_mb));
  }
  if (graph.level && (*graph.level == 0 || *graph.level == 3) && *graph.level != answer.request.vendor_level) {
    notes.push_back(
        fmt::format("It was compiled at level {0}; add --vendor-level {0} to forecast that.", *graph.level));
  }
  const auto id = static_cast<double>(graph.soc_model.value_or(0));
  if (id == 0 || id == machine.target.chip.soc_model) return;
  for (const Target& target : builtin_targets()) {
    if (target.chip.soc_model != id) continue;
    notes.push_back(fmt::format("It was compiled for another chip; add --target {}", target.name));
    return;
  }
}

std::vector<std::string> vendor_notes(const Answer& answer, const Compiled& vendor) {
  std::vector<std::string> notes;
  note_mismatches(answer, combined(vendor.graphs), notes);
  if (vendor.graphs.size() > 1)
    notes.emplace_back("The graphs' traffic is summed, as if each ran once; --graph N picks one.");
  if (!vendor.status) return notes;
  if (vendor.estimate && vendor.estimate->unpriced_ops > 0) {
    notes.push_back(fmt::format("The compiler's estimate leaves out {}, so it may be too low.",
                                count_of(vendor.estimate->unpriced_ops, "operator")));
  }
  if (!vendor.sdk.empty())
    notes.push_back(fmt::format("Compiled at level {} with SDK {}.", answer.request.vendor_level, vendor.sdk));
  if (vendor.invented_weights > 0) {
    notes.push_back(
        fmt::format("{} absent weights were given random values for the compile.", vendor.invented_weights));
  }
  return notes;
}

std::string outcome_sentence(const Compiled& vendor) {
  if (vendor.failed()) {
    const bool memory = vendor.status == CompileStatus::kDoesNotFit;
    return fmt::format("Did not compile{}: {}", memory ? ", as a step does not fit VTCM" : "", vendor.failure);
  }
  if (vendor.status == CompileStatus::kWhole) return "Compiled: one graph, all on the NPU.";
  const auto on_cpu =
      mapped(vendor.cpu_ops, [](const auto& entry) { return fmt::format("{} {}", entry.second, entry.first); });
  const std::string where =
      vendor.graphs.empty() ? "nothing runs" : "not whole: " + count_of(vendor.npu_graphs, "graph");
  return fmt::format("Compiled, but {} on the NPU{}{}.", where,
                     on_cpu.empty() ? "" : ". Left to the CPU: ", fmt::join(on_cpu, ", "));
}

std::string time_lines(const Answer& answer, const Compiled& vendor, const std::optional<Latency>& alike) {
  if (!vendor.estimate) return {};
  const auto row = [](const std::string& whose, double low, double expected, double high, const Target& chip) {
    return std::vector{whose, format_figure(expected) + " ms",
                       fmt::format("({} to {})", format_figure(low), format_figure(high)), "on " + full_name(chip)};
  };
  const VendorEstimate& theirs = *vendor.estimate;
  const Target& asked = answer.plan.machine.target;
  Rows rows{row("The compiler's own estimate", theirs.low_ms, theirs.expected_ms, theirs.high_ms, theirs.chip)};
  if (theirs.chip.chip.soc_model != asked.chip.soc_model) {
    rows[0].back() += ", the nearest chip that has one";
    if (alike) rows.push_back(row("hexfit's forecast", alike->low, alike->expected, alike->high, theirs.chip));
  }
  const Latency& ours = answer.device_estimate().latency;
  rows.push_back(
      row(answer.forecast ? "hexfit's forecast" : "Best plan hexfit found", ours.low, ours.expected, ours.high, asked));
  return table(rows, "lr") + "\n";
}

Json estimate_json(const VendorEstimate& estimate) {
  return Json::object({{"low_ms", estimate.low_ms},
                       {"expected_ms", estimate.expected_ms},
                       {"high_ms", estimate.high_ms},
                       {"unpriced_ops", estimate.unpriced_ops},
                       {"soc", estimate.chip.name}});
}

Json figures_json(const VendorGraph& graph) {
  return Json::object({{"spill", graph.spill},
                       {"fill", graph.fill},
                       {"read_total", graph.read_total},
                       {"write_total", graph.write_total},
                       {"spill_fill_buffer_bytes", graph.spill_fill_buffer_bytes}});
}

}  // namespace

std::string comparison_text(const Answer& answer, const Compiled& vendor, const std::optional<Latency>& alike) {
  const std::string opening = (vendor.status ? paragraph(outcome_sentence(vendor)) + "\n" : "") + headline(answer);
  const std::string remarks = warning_lines("Incomplete", answer.model.missing) +
                              warning_lines("Warning", answer.warnings) + note_lines(vendor_notes(answer, vendor));
  if (vendor.graphs.empty()) return opening + remarks;
  const Rows meanings{{"spill", "intermediate results pushed out of VTCM to main memory in one run"},
                      {"fill", "the same on their way back; more than the spill if some come back twice"},
                      {"read", "all that a run reads from main memory: weights, inputs and fills"},
                      {"written", "all that it writes there: outputs and spills"},
                      {"buffer", "the room in main memory that spills pass through: a size, not traffic"},
                      {"-", "not in this source"}};
  return opening + "\n" + time_lines(answer, vendor, alike) + table(figure_rows(answer, vendor.graphs), "lrrrrr") +
         "\n" + table(meanings) + "\n" +
         paragraph(
             "A buffer of 0 means no spills, not that the weights stay on chip: they are read from main memory in "
             "every run. The compiler's figures are its own totals, not readings from a device.") +
         remarks + note_lines(answer.notes);
}

Json vendor_json(const Answer& answer, const Compiled& vendor) {
  Json json = figures_json(combined(vendor.graphs));
  json["graphs"] = Json::list(vendor.graphs, [](const VendorGraph& graph) {
    Json entry = figures_json(graph);
    entry["name"] = graph.name.empty() ? Json() : Json(graph.name);
    return entry;
  });
  if (!vendor.sdk.empty() || !vendor.cpu_ops.empty()) {
    json["sdk"] = vendor.sdk;
    json["cpu_ops"] = Json::object();
    for (const auto& [type, count] : vendor.cpu_ops) json["cpu_ops"][type] = count;
  }
  if (vendor.status) {
    json["status"] = name(*vendor.status);
    json["estimate"] = vendor.estimate ? estimate_json(*vendor.estimate) : Json();
    json["error"] = vendor.failed() ? Json(vendor.failure) : Json();
  }
  json["notes"] = Json::list(vendor_notes(answer, vendor));
  return json;
}

Json comparison_json(const Answer& answer, const Compiled& vendor, const std::optional<Latency>& alike) {
  Json json = vendor_json(answer, vendor);
  if (alike)
    json["forecast_ms"] = Json::object({{"low", alike->low}, {"expected", alike->expected}, {"high", alike->high}});
  return Json::object({{"plan", plan_json(answer)}, {"vendor", json}});
}

}  // namespace hexfit
