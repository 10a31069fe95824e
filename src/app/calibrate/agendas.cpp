#include <fmt/format.h>

#include <map>
#include <optional>

#include "app/answer/answer.h"
#include "app/calibrate/measurements.h"
#include "base/error.h"
#include "base/parallel.h"
#include "target/keys.h"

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

/// Rows of one model with equal keys have the same agenda: it does not depend on a chip's speeds.
std::string plan_key(const Request& request, const Machine& machine) {
  std::string key =
      fmt::format("{} {} {} {} {}", name(request.precision.precision), request.precision.kv_bits.value_or(0),
                  request.vendor_level, machine.vtcm_bytes, machine.cores);
  for (const auto& [name, fact] : machine.target.facts) {
    const bool shapes_plan = name.starts_with("layout.") || name.starts_with("forecast.");
    if (shapes_plan && name != "forecast.compiles") key += fmt::format(" {}", fact.value);
  }
  return key;
}

/// Plans the rows of one model.
class ModelPlanner {
 public:
  std::shared_ptr<const Agenda> agenda_for(const Request& request, const Target& chip) {
    const Machine machine{chip, request.vtcm_bytes.value_or(chip.vtcm_bytes), request.cores};
    if (machine.vtcm_bytes == 0) {
      throw BadInput(fmt::format("the VTCM size of {} is not known, and no vtcm_mb is given", full_name(chip)));
    }
    if (!loaded_) loaded_ = load_vendor_model(request);
    if (!loaded_->missing.empty()) throw BadInput("the model is incomplete: " + loaded_->missing.front().message);
    std::shared_ptr<const Agenda>& agenda = agendas_[plan_key(request, machine)];
    if (!agenda) {
      const Model model = choose_precision(*loaded_, request.precision);
      agenda = std::make_shared<Agenda>(
          make_forecast(model, machine, request.vendor_level, {.threads = request.policy.threads}).agenda);
    }
    return agenda;
  }

 private:
  std::optional<Model> loaded_;
  std::map<std::string, std::shared_ptr<const Agenda>> agendas_;
};

}  // namespace

Measurements with_agendas(Measurements measurements) {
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
        rows[i].agenda = planner.agenda_for(rows[i].request, measurements.chips[rows[i].chip]);
      } catch (const Error& error) {
        causes[i] = error.what();
      }
    }
  });
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].agenda) measurements.skipped.push_back(fmt::format("line {}: {}", rows[i].line, causes[i]));
  }
  std::erase_if(rows, [](const Measurement& row) { return !row.agenda; });
  return measurements;
}

}  // namespace hexfit
