#include "app/study/advice.h"

#include <algorithm>
#include <optional>

#include "app/study/variants.h"
#include "base/ranges.h"
#include "qualcomm/quantize/risks.h"

namespace hexfit {
namespace {

Trial trial_of(const Change& change, const Answer& now, const Answer& changed) {
  const double before = judged(now).ms;
  const Judged after = judged(changed);
  const double work =
      now.model.chunk > 0 ? static_cast<double>(changed.model.chunk) / static_cast<double>(now.model.chunk) : 1;
  return {.change = change,
          .ms = after.ms,
          .spilled = after.spilled,
          .speedup = after.ms > 0 ? before * work / after.ms : 1,
          .helps = after.ms < kWorthwhile * before * std::min(work, 1.0) || is_refused(now)};
}

}  // namespace

bool is_refused(const Answer& answer) {
  return std::ranges::any_of(answer.warnings, [](const Warning& warning) { return warning.code == "no_fp16"; });
}

bool can_be_rewritten(const Request& request, const Answer& now) {
  return !now.model.from_config && request.import.encodings.empty() && !request.simplify.append_kv_cache;
}

std::string quantizing_command(const Settings& settings, const Answer& now, const Change& change) {
  if (change.kind != ChangeKind::kPrecision || change.settings[0].value == name(Precision::kW4A16) ||
      !can_be_rewritten(now.request, now) || has_scales(now.model))
    return {};
  // The other what-ifs of precision are nothing that the quantiser can be asked for.
  Settings all = filtered(
      settings, [](const Setting& one) { return !one.name.starts_with("--precision") && one.name != "--kv-bits"; });
  all.insert(all.end(), {change.settings[0], {"--calibration", "DATA.npz"}, {"-o", "quantised.onnx"}});
  return typed_command("optimize", all);
}

std::vector<Trial> try_changes(const Settings& settings, const Answer& now,
                               const std::function<Json(const Answer&)>& record) {
  std::vector<Trial> trials;
  const auto add_trials = [&](const std::vector<Change>& changes) {
    std::vector<Settings> variants(changes.size(), settings);
    for (std::size_t i = 0; i < changes.size(); ++i) {
      variants[i].insert(variants[i].end(), changes[i].settings.begin(), changes[i].settings.end());
    }
    std::vector<std::optional<Trial>> results(changes.size());
    answer_variants(now.request.model, variants, [&](std::size_t i, const Answer& changed) {
      if (!is_refused(changed)) results[i].emplace(trial_of(changes[i], now, changed)).plan = record(changed);
    });
    for (std::optional<Trial>& result : results) {
      if (!result) continue;
      result->command = quantizing_command(settings, now, result->change);
      trials.push_back(std::move(*result));
    }
    std::ranges::stable_sort(trials, {}, &Trial::ms);
  };
  add_trials(possible_changes(now));
  std::vector<Change> helpful;
  for (const Trial& trial : trials) {
    if (trial.helps) helpful.push_back(trial.change);
  }
  if (const Change all = combined(helpful); !all.settings.empty()) add_trials({all});
  return trials;
}

}  // namespace hexfit
