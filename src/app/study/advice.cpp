#include "app/study/advice.h"

#include <algorithm>
#include <optional>

#include "app/study/variants.h"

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
      if (result) trials.push_back(std::move(*result));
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
