#include "qualcomm/compiler/compile.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"
#include "qualcomm/compiler/script.h"

namespace hexfit {
namespace {

void require_compilable(const Machine& machine) {
  vendor_vtcm_mb(machine);
  if (machine.target.chip.soc_model == 0) {
    throw BadInput(fmt::format("the id of {} in Qualcomm's tools is not known", full_name(machine.target)),
                   "set soc_model in a target file, or choose another --target");
  }
}

/// The chips for which the compiler estimates a time.
constexpr auto kEstimatedChips = std::to_array<std::int64_t>({52, 77, 62, 72});

/// Of those, the one nearest in version that has room for the budget.
std::optional<Target> estimated_relative(const Machine& machine) {
  std::vector<Target> chips = builtin_targets();
  std::erase_if(chips, [&](const Target& one) {
    return !contains(kEstimatedChips, one.chip.soc_model) || one.chip.vtcm() < machine.vtcm;
  });
  if (chips.empty()) return std::nullopt;
  return std::ranges::min(chips, {}, [&](const Target& one) {
    return std::pair(std::abs(one.chip.arch - machine.target.chip.arch), one.chip.soc_model);
  });
}

std::string job_json(const Model& model, const Machine& machine, const CompileOptions& options,
                     const std::string& path) {
  nlohmann::json job{{"model", path}, {"shapes", nlohmann::json::object()}};
  for (const Port& input : model.inputs)
    job["shapes"][input.name] = std::vector(input.shape.begin(), input.shape.end());
  job["provider_options"] = {{"soc_model", fmt::format("{}", machine.target.chip.soc_model)},
                             {"vtcm_mb", std::to_string(vendor_vtcm_mb(machine))},
                             {"htp_graph_finalization_optimization_mode", std::to_string(options.level)}};
  if (options.bf16) job["provider_options"][kBf16Option] = "1";
  job["estimate"] = contains(kEstimatedChips, machine.target.chip.soc_model);
  return job.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

/// What the script found, or an `error`.
nlohmann::json run_job(const ScratchFolder& scratch, const std::string& job, const CompileOptions& options) {
  const Script script{
      "vendor_compile.py", "Running Qualcomm's compiler", "--compile", "onnx and onnxruntime-qnn",
      "run `python3 -m venv qnn && qnn/bin/pip install onnx onnxruntime-qnn`, and add --python qnn/bin/python.\n"
      "That package comes under Qualcomm's own licence, not hexfit's."};
  return nlohmann::json::parse(run_script(script, job, scratch, options.python, options.seconds));
}

std::optional<VendorEstimate> estimate_in(const nlohmann::json& result, const Target& chip) {
  const nlohmann::json figures = result.value("estimate", nlohmann::json());
  if (figures.is_null()) return std::nullopt;
  return VendorEstimate{figures.at("low_ms"), figures.at("expected_ms"), figures.at("high_ms"),
                        figures.at("unpriced_ops"), chip};
}

Compiled outcome(const nlohmann::json& result, const std::string& log) {
  if (result.contains("error")) {
    const CompileFailure failure = logged_failure(log);
    const auto error = result["error"].get<std::string>();
    const bool stopped = error.starts_with("it was stopped");
    return {.status = failure.for_memory && !stopped ? CompileStatus::kDoesNotFit : CompileStatus::kFailed,
            .failure = failure.line.empty() || stopped ? fmt::format("{:.400}", error) : failure.line};
  }
  Compiled compiled{.graphs = parse_compile_log(log, "the compiler's log"),
                    .cpu_ops = result["cpu_ops"].get<std::map<std::string, int>>(),
                    .sdk = result["sdk"].get<std::string>(),
                    .invented_weights = result["invented_weights"].get<int>()};
  const auto buffers = result["buffers"].get<std::vector<std::int64_t>>();
  if (compiled.graphs.size() != buffers.size()) compiled.graphs.assign(buffers.size(), {});
  for (std::size_t i = 0; i < buffers.size(); ++i) compiled.graphs[i].spill_fill_buffer_bytes = buffers[i];
  compiled.npu_graphs = static_cast<int>(buffers.size());
  compiled.status = buffers.size() == 1 && compiled.cpu_ops.empty() ? CompileStatus::kWhole : CompileStatus::kSplit;
  return compiled;
}

}  // namespace

std::string_view name(CompileStatus status) {
  constexpr std::array<std::string_view, 4> kNames{"whole", "split", "failed", "does not fit"};
  return kNames[static_cast<int>(status)];
}

Compiled compile_with_vendor(const ModelSource& source, const Model& model, const Machine& machine,
                             const CompileOptions& options) {
  require_compilable(machine);
  const ScratchFolder scratch;
  const std::string path = file_for_child(source, scratch, "model");
  const auto run = [&](const Machine& on) { return run_job(scratch, job_json(model, on, options, path), options); };

  const nlohmann::json result = run(machine);
  Compiled compiled = outcome(result, plain_log(read_file(scratch / "log")));
  compiled.estimate = estimate_in(result, machine.target);
  if (compiled.graphs.empty() || contains(kEstimatedChips, machine.target.chip.soc_model)) return compiled;
  if (options.bf16) return compiled;  // No chip with an estimate has bf16.
  if (const std::optional<Target> relative = estimated_relative(machine)) {
    compiled.estimate = estimate_in(run({*relative, machine.vtcm}), *relative);
  }
  return compiled;
}

}  // namespace hexfit
