#include "app/optimize/rewrite_advice.h"

#include <ranges>

#include <fmt/format.h>

#include "app/study/variants.h"
#include "base/ranges.h"
#include "rewrite/network/operand_types.h"

namespace hexfit {
namespace {

Settings followed_by(Settings settings, const Settings& more) {
  settings.insert(settings.end(), more.begin(), more.end());
  return settings;
}

std::string optimize_command(const Settings& settings, const Settings& more) {
  return typed_command("optimize", followed_by(followed_by(settings, more), {{"-o", "fast.onnx"}}));
}

/// Null for a model that cannot be rewritten. The other advice still holds for it.
std::unique_ptr<Optimizer> optimizer_for(const Request& request, const Answer& now) {
  try {
    return can_be_rewritten(request, now) ? std::make_unique<Optimizer>(request, RewriteChoice{}) : nullptr;
  } catch (const rewrite::Malformed&) {
    return nullptr;
  }
}

/// For the changes that cost accuracy, where they are not enough alone.
std::optional<LeastChange> with_rewrites_too(const Settings& settings, const Answer& now,
                                             const std::vector<Trial>& trials, double most_ms) {
  for (const Trial& trial : trials | std::views::reverse) {
    const Request request = parse_request(now.request.model, followed_by(settings, trial.change.settings));
    if (!trial.helps || (trial.change.kind != ChangeKind::kPrecision && &trial != trials.data())) continue;
    const std::unique_ptr<Optimizer> optimizer = optimizer_for(request, now);
    if (!optimizer) continue;
    const double ms = optimizer->best().ms;
    if (ms <= most_ms)
      return LeastChange{fmt::format("{}, and rewrite it", trial.change.what),
                         trial.command.empty() ? optimize_command(settings, trial.change.settings) : trial.command, ms};
  }
  return std::nullopt;
}

}  // namespace

std::vector<RewriteAdvice> advise_rewrites(const Settings& settings, const Answer& now) {
  // No rewrite makes a float model run on a chip without floats.
  const std::unique_ptr<Optimizer> opened = is_refused(now) ? nullptr : optimizer_for(now.request, now);
  if (!opened) return {};
  Optimizer& optimizer = *opened;
  const double before = optimizer.search().form({}).ms;
  std::vector<RewriteAdvice> advice;
  const auto add = [&](std::string_view name, std::string_view what, const rewrite::Form& form,
                       const Settings& options) {
    if (form.ms >= kWorthwhile * before) return;
    advice.push_back({std::string(name), std::string(what), form.recipe, optimize_command(settings, options), form.ms,
                      before / form.ms, !form.network.io_changes.empty()});
  };
  const rewrite::Form best = optimizer.best();
  if (const std::optional<IoOffer> offer = optimizer.io_offer(best))
    add("all", "rewrite it, and its inputs or outputs", offer->form, {{"--allow-io", io_kinds_text(offer->kinds)}});
  add("all", "rewrite it", best, {});
  // --only forces a rewrite, so each is scored as that command would apply it.
  Optimizer forcing(optimizer.request(), {.only = best.recipe});
  for (const rewrite::Applied& one : optimizer.search().applied(best.recipe)) {
    if (is_repair(one.rewrite) || one.saved_ms.value_or(before) < (1 - kWorthwhile) * best.ms) continue;
    add(one.rewrite->name, one.rewrite->summary, forcing.search().form({one.rewrite}),
        {{"--only", std::string(one.rewrite->name)}});
  }
  std::ranges::stable_sort(advice, {}, &RewriteAdvice::ms);
  return advice;
}

std::optional<LeastChange> least_change(const Settings& settings, const Answer& now, const std::vector<Trial>& trials,
                                        const std::vector<RewriteAdvice>& rewrites, double most_ms) {
  std::vector<LeastChange> changes;  // Least first. Within a kind, the slowest asks the least.
  const auto add_trials = [&](bool costs_accuracy) {
    for (const Trial& trial : trials | std::views::reverse) {
      const Change& change = trial.change;
      if (!trial.helps || change.caveat.empty() == costs_accuracy) continue;
      changes.push_back(
          {change.what + (costs_accuracy ? " (" + change.caveat + ")" : ""),
           trial.command.empty() ? typed_command("plan", followed_by(settings, change.settings)) : trial.command,
           trial.ms});
    }
  };
  if (!is_refused(now)) changes.push_back({"nothing", typed_command("plan", settings), judged(now).ms});
  add_trials(false);
  for (const RewriteAdvice& advice : rewrites | std::views::reverse) {
    if (advice.name == "all") changes.push_back({advice.what, advice.command, advice.ms});
  }
  add_trials(true);
  const auto first = std::ranges::find_if(changes, [&](const LeastChange& change) { return change.ms <= most_ms; });
  return first != changes.end() ? *first : with_rewrites_too(settings, now, trials, most_ms);
}

}  // namespace hexfit
