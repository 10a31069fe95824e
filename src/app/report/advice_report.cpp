#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "app/report/forecast_report.h"
#include "app/report/plan_json.h"
#include "app/report/screens.h"
#include "app/report/terminal.h"
#include "app/report/terms.h"
#include "app/report/time_report.h"
#include "app/study/variants.h"
#include "base/text.h"
#include "qualcomm/quantize/risks.h"

namespace hexfit {
namespace {

std::string typed(const Change& change) { return fmt::format("{}", fmt::join(words(change.settings), " ")); }

/// The largest input, if it is an image or a signal and no smaller one could be planned.
const Port* input_of_fixed_size(const Answer& now, const std::vector<Trial>& trials) {
  constexpr std::int64_t kLongAxis = 128;
  const auto is_resized = [](const Trial& trial) { return trial.change.kind == ChangeKind::kInputSize; };
  if (now.model.context > 0 || now.model.inputs.empty() || std::ranges::any_of(trials, is_resized)) return nullptr;
  if (!now.request.import.dims.empty() || !now.request.import.shapes.empty()) return nullptr;
  const Port& largest =
      *std::ranges::max_element(now.model.inputs, {}, [](const Port& port) { return port.shape.product(); });
  const auto is_long = [](std::int64_t extent) { return extent >= kLongAxis; };
  return largest.shape.size() >= 3 && std::ranges::any_of(largest.shape, is_long) ? &largest : nullptr;
}

std::vector<std::string> advice_notes(const Answer& now, const Advice& found) {
  const std::vector<Trial>& trials = found.trials;
  std::vector<std::string> notes;
  if (is_refused(now)) notes.emplace_back("This chip has no fp16, so the model has to be quantised to run at all.");
  if (const auto setting = vtcm_mb_advice(now)) notes.push_back(*setting + " `hexfit export` writes the settings.");
  const auto quantised =
      std::ranges::find(trials, ChangeKind::kPrecision, [](const Trial& trial) { return trial.change.kind; });
  constexpr double kWorthQuantising = 1.1;
  if (quantised != trials.end() && quantised->speedup < kWorthQuantising && !is_refused(now) &&
      computes_in_fp16(now.model)) {
    notes.push_back(fmt::format("Quantising would not help much: the best, {}, takes {} ms. Where most time goes: {}.",
                                quantised->change.settings[0].value, format_figure(quantised->ms),
                                bound_phrase(now.device_estimate().time)));
  }
  for (const Trial& trial : trials) {
    if (trial.helps || trial.speedup * kWorthwhile <= 1) continue;
    notes.push_back(fmt::format("With {} each call is longer, but a prompt is read {:.2f} times as fast.",
                                typed(trial.change), trial.speedup));
  }
  if (const Port* input = found.most_ms && !found.least ? input_of_fixed_size(now, trials) : nullptr) {
    notes.push_back(
        fmt::format("A smaller input was not tried, since the file fixes {} at {}. Export it with its long axes "
                    "symbolic and give them with --dim, and advise tries smaller sizes too.",
                    input->name, to_string(input->shape)));
  }
  return notes;
}

std::string rewrite_lines(const std::vector<RewriteAdvice>& rewrites) {
  Rows rows{{"time", "faster", "rewrite"}};
  for (const RewriteAdvice& one : rewrites) {
    rows.push_back({format_figure(one.ms) + " ms", fmt::format("{:.2f}x", one.speedup), one.what + ":"});
    rows.push_back({"", "", "  " + one.command});
  }
  return rewrites.empty() ? "" : table(rows, "rr") + "\n";
}

std::string quantizing_lines(const Answer& now, const std::vector<Trial>& trials) {
  std::vector<std::string> commands;
  for (const Trial& trial : trials) {
    if (trial.helps && !trial.command.empty()) commands.push_back("  " + printable(trial.command) + "\n");
  }
  if (commands.empty()) return "";
  const bool warns = now.model.patterns.attention_blocks > 1 && commands.size() > 1;
  return paragraph(fmt::format("To quantise it, with samples of its real inputs in DATA.npz{}:",
                               warns ? " (w8a8 often ruins a transformer, so try w8a16 first)" : "")) +
         fmt::format("{}\n", fmt::join(commands, ""));
}

/// What is already broken, or what the quantising that is advised would break.
std::vector<Warning> advice_warnings(const Answer& now, const std::vector<Trial>& trials) {
  std::optional<Precision> narrowest;
  for (const Trial& trial : trials) {
    if (!trial.helps || trial.change.kind != ChangeKind::kPrecision || narrowest == Precision::kW8A8) continue;
    narrowest = trial.change.settings[0].value == name(Precision::kW8A8) ? Precision::kW8A8 : Precision::kW8A16;
  }
  return narrowest && !has_scales(now.model) ? risks_at(now.model, *narrowest) : broken_scales(now.model);
}

std::string limit_lines(const Advice& advice) {
  if (!advice.most_ms) return "";
  if (!advice.least)
    return paragraph(fmt::format("None of the changes tried brings it within {} ms.", *advice.most_ms)) + "\n";
  return paragraph(fmt::format("The least change that meets {} ms: {}. It then takes about {} ms.", *advice.most_ms,
                               advice.least->what, format_figure(advice.least->ms))) +
         "  " + printable(advice.least->command) + "\n\n";
}

Json rewrite_json(const RewriteAdvice& one) {
  return Json::object({{"name", one.name},
                       {"change", one.what},
                       {"rewrites", Json::list(one.recipe, [](const rewrite::Rewrite* step) { return step->name; })},
                       {"changes_io", one.changes_io},
                       {"latency_ms", one.ms},
                       {"speedup", one.speedup},
                       {"command", one.command}});
}

}  // namespace

std::string advice_text(const Answer& now, const Advice& found) {
  const std::vector<Trial>& trials = found.trials;
  Rows rows{{"time", "faster", "spilled + read back", "change", "options"},
            {format_figure(judged(now).ms) + " ms", "", bytes_or_nothing(judged(now).spilled), "as it is"}};
  std::vector<std::string> useless;
  for (const Trial& trial : trials) {
    const Change& change = trial.change;
    if (!trial.helps) {
      useless.push_back(typed(change));
      continue;
    }
    rows.push_back({format_figure(trial.ms) + " ms", fmt::format("{:.2f}x", trial.speedup),
                    bytes_or_nothing(trial.spilled),
                    change.what + (change.caveat.empty() ? "" : " (" + change.caveat + ")"), typed(change)});
  }
  const char* whose =
      now.judged_forecast() != nullptr ? "" : "The figures are for hexfit's own plan, which no device runs.\n\n";
  const std::string changes = table(rows, "rrr") + "\n" + quantizing_lines(now, trials);
  const bool rewrites_lead = rows.size() > 2 && !found.rewrites.empty() && found.rewrites[0].ms < trials[0].ms;
  const std::string body =
      headline(now) + "\n" + whose + limit_lines(found) +
      (rewrites_lead ? rewrite_lines(found.rewrites) + changes : changes + rewrite_lines(found.rewrites)) +
      (rows.size() == 2 && found.rewrites.empty() ? "None of the changes tried makes it faster.\n" : "") +
      (useless.empty() ? "" : paragraph(fmt::format("No quicker: {}.", fmt::join(useless, "; ")), 2)) +
      warning_lines("Incomplete", now.model.missing) + warning_lines("Warning", advice_warnings(now, trials)) +
      note_lines(advice_notes(now, found));
  return body + term_lines(body, now.model) +
         "\nEstimated, not measured. For more on a row, add its options to `hexfit plan`.\n";
}

Json advice_json(const Answer& now, const Advice& found) {
  const std::vector<Trial>& trials = found.trials;
  const std::optional<LeastChange>& least = found.least;
  Json::List advice;
  Json::List no_gain;
  for (const Trial& trial : trials) {
    (trial.helps ? advice : no_gain)
        .push_back(Json::object({{"options", Json::list(words(trial.change.settings))},
                                 {"change", trial.change.what},
                                 {"changes_outputs", !trial.change.caveat.empty()},
                                 {"speedup", trial.speedup},
                                 {"command", trial.command.empty() ? Json() : Json(trial.command)},
                                 {"plan", trial.plan}}));
  }
  return Json::object(
      {{"plan", plan_json(now)},
       {"advice", advice},
       {"no_gain", no_gain},
       {"rewrites", Json::list(found.rewrites, rewrite_json)},
       {"least_change",
        least ? Json::object({{"change", least->what}, {"command", least->command}, {"latency_ms", least->ms}})
              : Json()},
       {"warnings", warnings_json(now.model, advice_warnings(now, trials))},
       {"notes", Json::list(advice_notes(now, found))}});
}

}  // namespace hexfit
