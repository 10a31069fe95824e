#include "app/study/part_times.h"

#include <fmt/format.h>

#include "base/parallel.h"

namespace hexfit {
namespace {

/// Its shapes are fixed already, and it has only some of the nodes that options may name.
Request request_for_part(Request request, const file::Document& part) {
  request.model = {.path = part.graph_name(), .document = std::make_shared<const file::Document>(part)};
  request.import = {
      .assumed = request.import.assumed, .encodings = request.import.encodings, .spare_assumptions = true};
  request.precision.exceptions.clear();
  request.policy.dump_mps.clear();
  request.outlook = false;
  return request;
}

}  // namespace

PartTimes time_parts(const Request& request, const Machine& machine, const std::vector<file::Document>& parts) {
  PartTimes times{.parts = std::vector<Latency>(parts.size())};
  std::vector<Deployable> verdicts(parts.size());
  try {
    parallel_for(parts.size(), request.policy.threads, [&](std::size_t i) {
      const Request own = request_for_part(request, parts[i]);
      const Model model = import_for(own);
      if (!model.missing.empty()) throw Unmet(model.missing[0].message, "");
      verdicts[i] = deployment_for(own, choose_precision(model, own.precision), machine).verdict;
      times.parts[i] = forecast_for(own, model, machine).at_budget.estimate.latency;
    });
  } catch (const Error& error) {  // The parts are of use without a time.
    return {.notes = {fmt::format("The parts could not be timed: {}.", error.what())}};
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Latency& part = times.parts[i];
    times.total = {times.total.low + part.low, times.total.expected + part.expected, times.total.high + part.high};
    if (verdicts[i] == Deployable::kYes) continue;
    times.notes.push_back(fmt::format("Part {} is expected {}; `hexfit plan` on it says why.", i + 1,
                                      verdicts[i] == Deployable::kNo
                                          ? "not to run on the NPU, and is timed as if it did"
                                          : "to run partly on the CPU, whose time is left out"));
  }
  if (!request.precision.exceptions.empty()) times.notes.emplace_back("The times leave --precision-for out.");
  if (request.simplify.append_kv_cache)
    times.notes.emplace_back("The times are for --kv-cache append, but the parts give their caches as the model does.");
  if (const Model whole = import_source(request.model, request.import); whole.context > 0) {
    times.chunk = whole.chunk;
    times.tokens_per_s = llm_figures(whole, times.total.expected, false).tokens_per_s;
  }
  return times;
}

}  // namespace hexfit
