#include "answer/remarks.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "target/keys.h"

namespace hexfit {
namespace {

/// Whether a kernel does float arithmetic on data. Quantising an input or dequantising an output is left to the host.
bool computes_in_float(const Graph& graph, const Tensor& tensor) {
  if (tensor.role != Role::kComputed || !is_float(tensor.stored)) return false;
  for (const TensorId input : tensor.inputs) {
    if (is_float(graph[input].stored)) return true;
  }
  return false;
}

Warning lacks_fp16(const Answer& answer, const Tensor& first) {
  const std::string chip = full_name(answer.machine.target);
  const std::vector<Tensor>& tensors = answer.model.graph.tensors;
  const bool quantised = std::any_of(tensors.begin(), tensors.end(), [](const Tensor& tensor) {
    return tensor.role == Role::kComputed && tensor.quantization;
  });
  if (quantised) {
    return {"float_part_without_fp16", first.layer,
            chip + " has no fp16, so it will refuse the steps that stay float, and leave them to the CPU",
            "quantise those steps too, or do them outside the model"};
  }
  return {"no_fp16", first.layer, chip + " has no fp16, so it will refuse this float model",
          "quantise the model; --precision w8a8 shows what that would give"};
}

void check_formats(const Answer& answer, std::vector<Warning>& warnings) {
  const Target& target = answer.machine.target;
  const Graph& graph = answer.model.graph;
  for (const Tensor& tensor : graph.tensors) {
    if (!computes_in_float(graph, tensor)) continue;
    if (!target.fp16) {
      warnings.push_back(lacks_fp16(answer, tensor));
      return;
    }
    if (tensor.stored == DType::kBFloat16 && !target.bf16) {
      warnings.push_back({"no_bf16", tensor.layer,
                          fmt::format("{} is not known to have bf16, so it may refuse this model", full_name(target)),
                          "export the model as float32 or fp16"});
      return;
    }
  }
}

void check_machine(const Machine& machine, std::vector<Warning>& warnings) {
  const Target& target = machine.target;
  if (target.vtcm_bytes > 0 && machine.vtcm_bytes > target.vtcm_bytes) {
    warnings.push_back(
        {"vtcm_above_chip", "",
         fmt::format("a budget of {} is above the {} of VTCM that {} has, so the chip will refuse it",
                     format_bytes(machine.vtcm_bytes), format_bytes(target.vtcm_bytes), full_name(target)),
         "leave --vtcm out, or choose a larger --target"});
  }
  if (machine.cores > target.cores) {
    warnings.push_back({"cores_above_chip", "",
                        fmt::format("{} cores are more than the {} that {} has, so the chip will refuse this plan",
                                    machine.cores, target.cores, full_name(target)),
                        fmt::format("pass --cores {}, or choose a larger --target", target.cores)});
  }
}

/// The bytes of old rows that the caches' outputs hold again.
std::int64_t rewritten_cache_bytes(const Answer& answer) {
  const Graph& graph = answer.plan.graph;
  const Model& model = answer.model;
  std::int64_t bytes = 0;
  for (const KvCache& cache : model.caches) {
    std::int64_t old_elements = cache.past_elements;
    if (cache.present_elements == cache.past_elements && model.context > 0) {  // A cache of fixed length.
      old_elements -= cache.past_elements / model.context * model.chunk;
    }
    for (const Output& output : graph.outputs) {
      if (output.name == cache.present) bytes += packed_bytes(graph[output.tensor].stored, old_elements);
    }
  }
  return bytes;
}

}  // namespace

std::vector<Warning> warnings_for(const Answer& answer) {
  std::vector<Warning> warnings = answer.model.warnings;
  check_formats(answer, warnings);
  check_machine(answer.machine, warnings);
  return warnings;
}

std::vector<std::string> notes_for(const Answer& answer) {
  std::vector<std::string> notes = answer.model.notes;
  const Request& request = answer.request;
  if (!request.target)
    notes.push_back(fmt::format("The target is the default, {}; --target chooses another.", kDefaultTarget));
  const std::int64_t rewritten = request.simplify.append_kv_cache ? 0 : rewritten_cache_bytes(answer);
  if (rewritten > 0) {
    notes.push_back(
        fmt::format("As exported, each call rewrites the whole KV cache; --kv-cache append would save {} of writes.",
                    format_bytes(rewritten)));
  }
  if (!is_calibrated(answer.machine.target)) {
    notes.push_back(
        fmt::format("Times for {} are uncalibrated: we have no timings of it. `hexfit calibrate` fits yours.",
                    full_name(answer.machine.target)));
  }
  if (answer.forecast) {
    for (std::string& note : forecast_notes(answer.model, *answer.forecast)) notes.push_back(std::move(note));
  }
  return notes;
}

}  // namespace hexfit
