// Says where a forecast leaves the ground that it was fitted on.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "qualcomm/forecast/totals.h"

namespace hexfit {
namespace {

/// The fitted models are image, video and text networks of convolutions and products, on one core with 2 to 8 MiB.
std::vector<std::string> differences(const Model& model, const Forecast& forecast) {
  const Plan& plan = forecast.plan;
  bool recurrent = false;
  bool long_rows = false;
  for (const Tensor& tensor : plan.graph.tensors) {
    if (tensor.role != Role::kComputed) continue;
    const Work work = tensor.op->work(tensor.op->whole());
    recurrent |= work.serial_steps > 0;
    long_rows |= work.products[0].taps > 1 && tensor.shape.size() == 3;
  }
  std::vector<std::string> found;
  if (recurrent) found.emplace_back("it has recurrent steps");
  if (long_rows) found.emplace_back("it has 1-D convolutions");
  if (model.macs == 0) found.emplace_back("it has no convolution or matrix product");
  if (!model.caches.empty()) found.emplace_back("it is a decoder, of which few were compiled");
  if (plan.machine.cores > 1) found.emplace_back("it uses several cores");
  if (plan.machine.vtcm.mib() < 2 || plan.machine.vtcm.mib() > 8) found.emplace_back("its budget is not 2 to 8 MiB");
  return found;
}

}  // namespace

std::vector<std::string> forecast_notes(const Model& model, const Forecast& forecast) {
  const Target& target = forecast.plan.machine.target;
  std::vector<std::string> notes;
  if (const std::vector<std::string> found = differences(model, forecast); !found.empty()) {
    notes.push_back(fmt::format("The forecast is less sure, as this is unlike the compiles that it was fitted to: {}.",
                                fmt::join(found, "; ")));
  }
  if (!forecast.under_policy) {
    notes.push_back(fmt::format(
        "An operator has no tile in the part of {} that Qualcomm's compiler is expected to use, so it may refuse the "
        "model; the forecast assumes that it copes.",
        format_bytes(forecast.plan.machine.vtcm)));
  }
  if (target.compiles == 0) {
    notes.push_back(fmt::format(
        "There are no figures from Qualcomm's compiler for {}; the forecast borrows those of its nearest relatives.",
        full_name(target)));
  }
  return notes;
}

}  // namespace hexfit
