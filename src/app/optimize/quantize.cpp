#include "app/optimize/quantize.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/ranges.h"
#include "base/text.h"
#include "onnx/write/fold_constants.h"
#include "qualcomm/quantize/wide_tensors.h"

namespace hexfit {
namespace {

std::optional<int> activation_bits(Precision precision) {
  if (precision == Precision::kW8A8) return 8;
  return precision == Precision::kW8A16 ? std::optional(16) : std::nullopt;
}

bool works_on_codes(const file::Node& node) {
  const std::string& type = node.op_type;
  return type.find("uantize") != std::string::npos || type.starts_with("QLinear") || type.ends_with("Integer") ||
         type == "QGemm" || type == "MatMulNBits";
}

void require_known_precisions(const Request& request) {
  if (!activation_bits(request.precision.precision))
    throw BadInput("--calibration needs the precision to quantise to", "add --precision w8a16, or --precision w8a8");
  if (request.precision.kv_bits)
    throw BadInput("--calibration cannot take --kv-bits", "leave it out: a cache gets the width of the activations");
  const Machine machine = machine_for(request);
  for (const auto& [pattern, precision] : request.precision.exceptions) {
    if (activation_bits(precision) || (precision == Precision::kFp16 && machine.target.chip.fp16)) continue;
    throw BadInput(fmt::format("--precision-for {}={} cannot be quantised for {}", printable(pattern), name(precision),
                               full_name(machine.target)),
                   "give those nodes w8a8 or w8a16; or fp16, on a chip that has it");
  }
}

std::string damage_phrase(const OutputAccuracy& output) {
  if (output.agreement) {
    return fmt::format("only {:.0f}% of \"{}\" equals the float model's, below {:.0f}%", 100 * *output.agreement,
                       printable(output.name), 100 * kLeastAgreement);
  }
  return fmt::format("\"{}\" has an SQNR of {:.1f} dB, below {} dB", printable(output.name), output.sqnr_db,
                     kLeastSqnrDb);
}

}  // namespace

std::vector<Warning> Calibrated::warnings() const {
  const auto damaged = filtered(accuracy.outputs, [](const OutputAccuracy& one) { return !one.sound; });
  if (damaged.empty()) return {};
  const auto layers = mapped(accuracy.layers, [](const LossyLayer& one) {
    return fmt::format("{} ({}, down to {:.1f} dB)", printable(one.node), one.op_type, one.sqnr_db);
  });
  std::string message = fmt::format("Quantising has damaged {}: {}.", count_of(std::ssize(damaged), "output"),
                                    damage_phrase(std::ranges::min(damaged, {}, &OutputAccuracy::sqnr_db)));
  if (!layers.empty()) message += fmt::format(" The error enters at {}.", fmt::join(layers, ", "));
  const std::string_view remedy = precision == Precision::kW8A8
                                      ? "use --precision w8a16, or widen those layers with --precision-for 'NODE=w8a16'"
                                      : "on a chip with fp16, leave those layers out with --precision-for 'NODE=fp16'";
  return {{"quantization_error", accuracy.layers.empty() ? "" : accuracy.layers[0].node, message,
           fmt::format("{}; and check that the samples are many, and like the real inputs", remedy)}};
}

void require_quantizable(const Request& request) {
  require_known_precisions(request);
  const file::Document& document = *request.model.document;
  const file::Model contents = document.contents();
  if (const auto node = std::ranges::find_if(contents.graph.nodes, works_on_codes);
      node != contents.graph.nodes.end()) {
    throw BadInput(fmt::format("--calibration is for a float model, and this one is already quantised: it has {}",
                               printable(node->op_type)),
                   "pass the float model; or leave out --calibration and --precision, to optimise this one as it is");
  }
  if (const std::vector<std::string> absent = document.absent_files(); !absent.empty()) {
    throw BadInput(fmt::format("--calibration needs the weights, and {} is absent", printable(absent[0])),
                   "put it beside the model");
  }
}

QuantizerJob quantizer_job(Optimizer& optimizer, const Request& form, const Model& model,
                           const std::vector<rewrite::IoChange>& io_changes) {
  const Request& request = optimizer.request();
  QuantizerJob job{request.model, form.model, Json::list(io_changes, io_change_json),
                   activation_bits(request.precision.precision).value_or(8)};
  // A part of the model has other inputs or outputs than the file.
  if (!request.import.from.empty() || !request.import.to.empty())
    job.original = optimizer.request_for(optimizer.folded(optimizer.opened().network, kMostFoldedElements)).model;
  for (const std::string& tensor : wide_tensors(model)) job.tensor_bits[tensor] = 16;
  const file::Model contents = form.model.document->contents();
  for (const file::Node& node : contents.graph.nodes) {
    const Precision asked = precision_of(request.precision, node.name);
    if (asked == request.precision.precision) continue;
    if (const std::optional<int> bits = activation_bits(asked)) {
      for (const std::string& tensor : node.outputs) job.tensor_bits[tensor] = *bits;
    } else {
      job.float_nodes.push_back(node.name);
    }
  }
  return job;
}

Request as_it_is(Request request) {
  request.precision = {};
  return request;
}

Json io_change_json(const rewrite::IoChange& change) {
  const auto range = [](const rewrite::IoChange::Range& one) {
    return Json::object({{"axis", one.axis}, {"start", one.start}, {"stop", one.stop}});
  };
  return Json::object({{"name", change.name},
                       {"dtype", name(change.type)},
                       {"perm", change.perm ? Json::list(*change.perm) : Json()},
                       {"shape", Json()},
                       {"slice", change.slice ? range(*change.slice) : Json()}});
}

}  // namespace hexfit
