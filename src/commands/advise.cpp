#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "commands/command.h"
#include "report/first_screen.h"
#include "report/layout.h"
#include "report/plan_json.h"
#include "study/changes.h"
#include "study/variants.h"

namespace hexfit {
namespace {

constexpr double kWorthwhile = 0.98;  // Of the present time. A smaller gain is within the estimate's noise.

struct Trial {
  Change change;
  double ms = 0;
  std::int64_t spilled = 0;
  double speedup = 1;  ///< For the same work: a call with another chunk does more or less of it.
  bool helps = false;
  Json plan;
};

bool is_refused(const Answer& answer) {
  return std::ranges::any_of(answer.warnings, [](const Warning& warning) { return warning.code == "no_fp16"; });
}

/// Adds a trial for each change that can be planned and that the chip would take, and sorts them by time.
void try_changes(const Call& call, const Answer& now, const std::vector<Change>& changes, std::vector<Trial>& trials) {
  std::vector<Settings> variants(changes.size(), call.settings);
  for (std::size_t i = 0; i < changes.size(); ++i) {
    variants[i].insert(variants[i].end(), changes[i].settings.begin(), changes[i].settings.end());
  }
  const double before = judged(now).ms;
  std::vector<std::optional<Trial>> results(changes.size());
  answer_variants(now.request.model, variants, [&](std::size_t i, const Answer& answer) {
    if (is_refused(answer)) return;
    const Judged after = judged(answer);
    const double work =
        now.model.chunk > 0 ? static_cast<double>(answer.model.chunk) / static_cast<double>(now.model.chunk) : 1;
    const bool gains = after.ms < kWorthwhile * before * std::min(work, 1.0);
    results[i] = {changes[i],
                  after.ms,
                  after.spilled,
                  after.ms > 0 ? before * work / after.ms : 1,
                  gains || is_refused(now),
                  plan_json(answer)};
  });
  for (std::optional<Trial>& result : results) {
    if (result) trials.push_back(std::move(*result));
  }
  std::ranges::stable_sort(trials, {}, &Trial::ms);
}

std::string typed(const Change& change) { return fmt::format("{}", fmt::join(words(change.settings), " ")); }

std::vector<std::string> remarks(const Answer& now, const std::vector<Trial>& trials) {
  std::vector<std::string> notes;
  if (is_refused(now)) notes.emplace_back("This chip has no fp16, so the model has to be quantised to run at all.");
  if (const auto& other = now.outlook.unconfigured;
      other && other->estimate.latency.expected * kWorthwhile > judged(now).ms) {
    notes.push_back(
        fmt::format("Tell the compiler its budget: unconfigured it uses {} and takes about {} ms. `hexfit "
                    "export` writes the settings.",
                    format_bytes(other->plan.vtcm_bytes), format_figure(other->estimate.latency.expected)));
  }
  const auto quantised =
      std::ranges::find(trials, ChangeKind::kPrecision, [](const Trial& trial) { return trial.change.kind; });
  constexpr double kWorthQuantising = 1.1;
  if (quantised != trials.end() && quantised->speedup < kWorthQuantising && !is_refused(now)) {
    notes.push_back(fmt::format(
        "Quantising would not help much: the best, {}, takes {} ms. The largest part of the time is {}.",
        quantised->change.settings[0].value, format_figure(quantised->ms), now.device_estimate().time.bound()));
  }
  for (const Trial& trial : trials) {
    if (trial.helps || trial.speedup * kWorthwhile <= 1) continue;
    notes.push_back(fmt::format("With {} each call is longer, but a prompt is read {:.2f} times as fast.",
                                typed(trial.change), trial.speedup));
  }
  return notes;
}

std::string advice_text(const Answer& now, const std::vector<Trial>& trials, const std::vector<std::string>& notes) {
  const auto spilled = [](std::int64_t bytes) { return bytes > 0 ? format_bytes(bytes) : "nothing"; };
  Rows rows{{"time", "faster", "spill + fill", "change", "options"},
            {format_figure(judged(now).ms) + " ms", "", spilled(judged(now).spilled), "as it is"}};
  std::vector<std::string> useless;
  for (const Trial& trial : trials) {
    const Change& change = trial.change;
    if (!trial.helps) {
      useless.push_back(typed(change));
      continue;
    }
    rows.push_back({format_figure(trial.ms) + " ms", fmt::format("{:.2f}x", trial.speedup), spilled(trial.spilled),
                    change.what + (change.price.empty() ? "" : " (" + change.price + ")"), typed(change)});
  }
  return headline(now) + "\n" + table(rows, "rrr") + "\n" +
         (rows.size() == 2 ? "None of the changes tried makes it faster.\n" : "") +
         (useless.empty() ? "" : paragraph(fmt::format("No quicker: {}.", fmt::join(useless, "; ")), 2)) +
         warning_lines("Incomplete", now.model.missing) + note_lines(notes) +
         "\nEach row was planned; add its options to `hexfit plan` to see it. Estimated, not measured.\n";
}

Reply advise(const Call& call) {
  const Answer now = answer(call.request());
  std::vector<Trial> trials;
  try_changes(call, now, possible_changes(now), trials);
  std::vector<Change> helpful;
  for (const Trial& trial : trials) {
    if (trial.helps) helpful.push_back(trial.change);
  }
  if (const Change all = combined(helpful); !all.settings.empty()) try_changes(call, now, {all}, trials);

  const std::vector<std::string> notes = remarks(now, trials);
  Json::List advice;
  Json::List no_gain;
  for (const Trial& trial : trials) {
    (trial.helps ? advice : no_gain)
        .push_back(Json::object({{"options", Json::list(words(trial.change.settings))},
                                 {"change", trial.change.what},
                                 {"changes_outputs", !trial.change.price.empty()},
                                 {"speedup", trial.speedup},
                                 {"plan", trial.plan}}));
  }
  return {
      advice_text(now, trials, notes),
      Json::object({{"plan", plan_json(now)}, {"advice", advice}, {"no_gain", no_gain}, {"notes", Json::list(notes)}}),
      now.complete()};
}

}  // namespace

Command advise_command() {
  return {.name = "advise",
          .summary = "What should change? Plans each real option and ranks them by time",
          .examples = {"advise model.onnx --target sm8550 --vtcm 4", "advise config.json --context 4096 --chunk 128"},
          .options = {model_argument()},
          .takes = Takes::kAllOptions,
          .run = advise};
}

}  // namespace hexfit
