#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "app/answer/notes.h"
#include "app/answer/values.h"
#include "app/commands/plan.h"
#include "app/report/plan_json.h"
#include "app/report/profile_report.h"
#include "app/report/screens.h"
#include "app/report/terminal.h"
#include "base/files.h"
#include "base/ranges.h"

namespace hexfit {
namespace {

std::vector<VendorGraph> read_log(const std::string& path) {
  std::vector<VendorGraph> graphs = parse_compile_log(read_text(path), path);
  if (!graphs.empty()) return graphs;
  throw BadInput(path + " has no \"DDR bandwidth summary\"",
                 "keep both standard output and standard error of the compile; with ONNX Runtime, first call\n"
                 "onnxruntime.set_default_logger_severity(0). Or let `hexfit compare --compile` do it.");
}

/// A log has the traffic; a context binary's JSON has the names and the buffers.
std::vector<VendorGraph> read_files(const std::optional<Setting>& log, const std::optional<Setting>& info) {
  if (!info) return read_log(log->value);
  std::vector<VendorGraph> graphs = parse_context_info(read_text(info->value), info->value);
  if (!log) return graphs;
  const std::vector<VendorGraph> logged = read_log(log->value);
  if (logged.size() != graphs.size()) {
    throw BadInput(
        fmt::format("{} has {} graphs, but {} has {}", log->value, logged.size(), info->value, graphs.size()),
        "pass the two files of one compile, or only one of them");
  }
  for (std::size_t i = 0; i < graphs.size(); ++i) {
    graphs[i].spill = logged[i].spill;
    graphs[i].fill = logged[i].fill;
    graphs[i].read_total = logged[i].read_total;
    graphs[i].write_total = logged[i].write_total;
  }
  return graphs;
}

void require_file_as_it_is(const Request& request, const Model& model) {
  const auto refuse = [](bool given, const char* what, const char* fix) {
    if (given) throw BadInput(fmt::format("--compile compiles the file as it is, so it cannot take {}", what), fix);
  };
  refuse(model.from_config, "a config.json", "pass an ONNX file");
  const Precision precision = request.precision.precision;  // The provider itself converts float32 to bf16.
  refuse((precision != Precision::kNative && precision != Precision::kBf16) || !request.precision.exceptions.empty() ||
             request.precision.kv_bits || request.simplify.append_kv_cache || !request.import.encodings.empty(),
         "another precision, encodings or cache update",
         "leave that option out, or pass a file that was exported that way");
  refuse(!request.import.from.empty() || !request.import.to.empty(), "--from or --to",
         "write that part to a file of its own");
  refuse(request.cores > 1, "--cores", "leave it out");
}

/// Whether a compile that succeeded shows this warning to be wrong.
bool is_disproved(const Warning& warning, const Answer& ours, const Compiled& vendor) {
  constexpr auto kOfFailure =
      std::to_array<std::string_view>({"no_fp16", "no_bf16", "op_larger_than_vtcm", "does_not_fit"});
  constexpr auto kOfFallback = std::to_array<std::string_view>({"cpu_fallback", "rank_limit", "unsupported_type",
                                                                "open_shape", "weights_as_inputs", "block_quantization",
                                                                "wide_weights", "float_part_without_fp16"});
  const bool whole = vendor.status == CompileStatus::kWhole;
  if (contains(kOfFailure, warning.code)) return whole;
  if (warning.code == "npu_parts") return whole || ours.deployment.fallback.npu_parts != vendor.npu_graphs;
  if (!contains(kOfFallback, warning.code)) return false;
  const auto node = std::ranges::find(*ours.model.source, warning.node, &SourceNode::name);
  if (whole || warning.node.empty() || node == ours.model.source->end()) return whole;
  return !vendor.cpu_ops.contains(node->op_type.substr(node->op_type.rfind('.') + 1));
}

Unmet failure_of(const Answer& ours, const Compiled& vendor) {
  const std::string message = "Qualcomm's compiler failed: " + vendor.failure;
  if (vendor.status == CompileStatus::kDoesNotFit)
    return Unmet(message, "make that node's operands smaller, or pass a larger --vtcm if the chip has more");
  const std::optional<Warning>& cause = ours.deployment.cause;
  if (ours.deployment.verdict == Deployable::kNo && cause && !cause->fix.empty()) return Unmet(message, cause->fix);
  return Unmet(message, "see the warnings above; if the weights are absent, try with the real ones");
}

/// The compiler's estimate may be for a relative of the chip, and only a forecast for that relative compares with it.
std::optional<Latency> forecast_beside(const Compiled& vendor, const Answer& ours, const Model* imported) {
  if (!vendor.estimate || !ours.forecast || imported == nullptr) return std::nullopt;
  const Machine& asked = ours.plan.machine;
  if (vendor.estimate->chip.chip.soc_model == asked.target.chip.soc_model) return ours.forecast->estimate.latency;
  Request request = ours.request;
  request.outlook = false;
  try {
    return forecast_for(request, *imported, {vendor.estimate->chip, asked.vtcm}).at_budget.estimate.latency;
  } catch (const Unmet&) {
    return std::nullopt;  // The figures for the chip that was asked for still stand.
  }
}

Profile read_profile(const std::string& path, const std::optional<Setting>& graph) {
  Profile profile = parse_profile(read_text(path), path);
  if (graph) profile.graphs = {profile.graphs[parse_integer(*graph, 1, std::ssize(profile.graphs)) - 1]};
  return profile;
}

Reply compare_profile(const Answer& ours, Profile profile) {
  const Measured measured = match_profile(ours, std::move(profile));
  return {headline(ours) + "\n" + measured_text(ours, measured) + warning_lines("Incomplete", ours.model.missing) +
              warning_lines("Warning", ours.warnings) + note_lines(assumptions_of(ours)),
          Json::object({{"plan", plan_json(ours)}, {"vendor", Json()}, {"measured", measured_json(ours, measured)}}),
          ours.complete()};
}

Reply compare(const Call& call) {
  const auto log = call.find("--log");
  const auto info = call.find("--context-info");
  const bool compiles = call.find("--compile").has_value();
  const auto profiled = call.find("--profile");
  const bool has_vendor = compiles || log || info;
  if ((compiles && (log || info)) || (!has_vendor && !profiled)) {
    throw BadInput(
        "compare takes its figures either from files or from a compile",
        "give --log FILE, --context-info FILE or both; or give --compile. --profile FILE goes with either, or alone");
  }
  const Request request = call.request();
  const Machine machine = machine_for(request);
  std::optional<Profile> profile;
  if (profiled) profile = read_profile(profiled->value, call.find("--graph"));
  LoadedModel model = load_for_answers(request);
  if (profile && !has_vendor) return compare_profile(answer(request, std::move(model)), std::move(*profile));
  if (compiles) require_file_as_it_is(request, model.simplified);
  Compiled vendor = compiles
                        ? compile_with_vendor(request.model, model.simplified, machine, compile_options(call, request))
                        : Compiled{.graphs = read_files(log, info)};
  const std::shared_ptr<const Model> imported = model.imported;
  Answer ours = answer(request, std::move(model));
  if (compiles && !vendor.failed()) {
    std::erase_if(ours.warnings, [&](const Warning& warning) { return is_disproved(warning, ours, vendor); });
  }
  if (const auto chosen = call.find("--graph"); chosen && !vendor.graphs.empty()) {
    vendor.graphs = {vendor.graphs[parse_integer(*chosen, 1, std::ssize(vendor.graphs)) - 1]};
  }
  const std::optional<Latency> alike = forecast_beside(vendor, ours, imported.get());
  Reply reply{comparison_text(ours, vendor, alike), comparison_json(ours, vendor, alike), ours.complete()};
  reply.json["measured"] = Json();
  if (profile) {
    const Measured measured = match_profile(ours, std::move(*profile));
    reply.text += "\n" + measured_text(ours, measured);
    reply.json["measured"] = measured_json(ours, measured);
  }
  if (vendor.failed()) reply.unmet = failure_of(ours, vendor);
  return reply;
}

}  // namespace

Command compare_command() {
  return {.name = "compare",
          .summary = "What did Qualcomm's compiler, or a device, really do?",
          .examples = {"compare model.onnx --log compile.log --vtcm 4", "compare model.onnx --context-info info.json",
                       "compare model.onnx --compile --python qnn/bin/python",
                       "compare model.onnx --profile profile.csv --target sm8750"},
          .options = {model_argument(),
                      {"--log", "FILE", "A compile log that has a DDR bandwidth summary"},
                      {"--context-info", "FILE", "The JSON that qnn-context-binary-utility writes"},
                      {"--profile", "FILE", "A device's profile: the QNN provider's CSV, or a QHAS summary"},
                      {"--compile", "", "Run the compiler now; needs onnxruntime-qnn, but no weights"},
                      compiler_options()[0],
                      compiler_options()[1],
                      {"--graph", "N", "Of several graphs, only this one, counted from 1"}},
          .takes = Takes::kAllOptions,
          .run = compare};
}

}  // namespace hexfit
