#include <fmt/format.h>

#include <map>
#include <optional>

#include "app/answer/answer.h"
#include "app/calibrate/measurements.h"
#include "base/error.h"
#include "base/parallel.h"

namespace hexfit {
namespace {

/// Rows with equal keys read the same graph.
std::string model_key(const Measurement& row) {
  std::string key = row.request.model.path;
  for (const auto& [name, value] : row.settings) {
    if (name == "--dim" || name == "--context" || name == "--chunk" || name == "--kv-cache") key += name + value;
  }
  return key;
}

/// Rows of one model with equal keys have the same input: it does not depend on a chip's speeds.
auto plan_key(const Request& request, const Machine& machine) {
  const Target& target = machine.target;
  // Several cores share their tasks by what is quickest, so then the speeds count too.
  return std::tuple(request.precision.precision, request.precision.kv_bits, request.vendor_level, machine.vtcm,
                    machine.cores, target.chip.block, target.forecast, machine.cores > 1 ? target.name : "");
}

/// Plans the rows of one model.
class ModelPlanner {
 public:
  std::shared_ptr<const TimingInput> input_for(Request request, const Target& target) {
    request.outlook = false;
    const Machine machine{target, request.vtcm.value_or(target.chip.vtcm()), request.cores};
    if (machine.vtcm.count() == 0) {
      throw BadInput(fmt::format("the VTCM size of {} is not known, and no vtcm_mb is given", full_name(target)));
    }
    if (!loaded_) loaded_ = import_for(request);
    if (!loaded_->missing.empty()) throw BadInput("the model is incomplete: " + loaded_->missing.front().message);
    std::shared_ptr<const TimingInput>& input = inputs_[plan_key(request, machine)];
    if (!input) input = std::make_shared<TimingInput>(forecast_for(request, *loaded_, machine).at_budget.timing_input);
    return input;
  }

 private:
  std::optional<Model> loaded_;
  std::map<decltype(plan_key({}, {})), std::shared_ptr<const TimingInput>> inputs_;
};

}  // namespace

Measurements with_timing_inputs(Measurements measurements) {
  std::vector<Measurement>& rows = measurements.rows;
  std::map<std::string, std::size_t> group_of;
  std::vector<std::vector<std::size_t>> groups;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto [group, is_new] = group_of.try_emplace(model_key(rows[i]), groups.size());
    if (is_new) groups.emplace_back();
    groups[group->second].push_back(i);
  }

  std::vector<std::string> causes(rows.size());
  parallel_for(groups.size(), rows.empty() ? 1 : rows[0].request.policy.threads, [&](std::size_t group) {
    ModelPlanner planner;
    for (const std::size_t i : groups[group]) {
      try {
        rows[i].timing_input = planner.input_for(rows[i].request, measurements.chips[rows[i].chip]);
      } catch (const Error& error) {
        causes[i] = error.what();
      }
    }
  });
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].timing_input) measurements.skipped.push_back(fmt::format("line {}: {}", rows[i].line, causes[i]));
  }
  std::erase_if(rows, [](const Measurement& row) { return !row.timing_input; });
  return measurements;
}

}  // namespace hexfit
