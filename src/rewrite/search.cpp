#include "rewrite/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "base/ranges.h"

namespace hexfit::rewrite {
namespace {

/// A forecast moves by about this much when a graph is only put in another order.
constexpr double kNoise = 0.02;

bool is_quicker(double ms, double than) { return ms < than * (1 - kNoise / 2); }

Recipe with(Recipe recipe, const Recipe& added) {
  recipe.insert(recipe.end(), added.begin(), added.end());
  sort_unique(recipe);  // The rewrites lie in one array, in their order.
  return recipe;
}

}  // namespace

Search::Search(Network original, Context context, Score score, int threads)
    : context_(std::move(context)), score_(std::move(score)), threads_(threads) {
  scores_.emplace(Recipe{}, score_(original));
  networks_.emplace(Recipe{}, std::move(original));
}

Recipe Search::repairs_of(const Recipe& recipe) {
  const Recipe offered = filtered(recipe, is_repair);
  if (offered.empty() || (!context_.forced && scores_.at({}).standing.rejected == 0)) return {};
  if (repair_steps_.contains(offered)) return with({}, mapped(repair_steps_.at(offered), &Repaired::Step::repair));
  const Repaired result = repaired(networks_.at({}), offered, context_);
  Recipe helped = with({}, mapped(result.steps, &Repaired::Step::repair));
  networks_.emplace(helped, result.network);
  repair_steps_.emplace(helped, result.steps);
  repair_steps_.emplace(offered, result.steps);
  return helped;
}

const Network& Search::network_of(Recipe& recipe) {
  Recipe done = repairs_of(recipe);
  for (const Rewrite* rewrite : filtered(recipe, std::not_fn(is_repair))) {
    const Network& before = networks_.at(done);
    done.push_back(rewrite);
    if (!networks_.contains(done) && !idle_.contains(done)) {
      Network after = apply_rewrite(*rewrite, before, context_);
      if (after.sites > before.sites) networks_.emplace(done, std::move(after));
    }
    if (networks_.contains(done)) continue;
    idle_.insert(done);
    done.pop_back();
  }
  recipe = done;
  return networks_.at(done);
}

std::vector<Form> Search::scored(std::vector<Recipe> recipes, std::vector<Recipe> guesses) {
  std::vector<Recipe> fresh;
  for (std::vector<Recipe>* list : {&recipes, &guesses}) {
    for (Recipe& recipe : *list) {
      (void)network_of(recipe);
      Recipe& base = bases_[recipe] =
          filtered(recipe, [&](const Rewrite* one) { return is_repair(one) || guards_quantizing(one); });
      (void)network_of(base);
      for (const Recipe& one : {base, recipe}) {
        if (!scores_.contains(one) && !contains(fresh, one)) fresh.push_back(one);
      }
    }
  }
  std::vector<Scored> scores(fresh.size());
  parallel_for(fresh.size(), threads_, [&](std::size_t i) { scores[i] = score_(networks_.at(fresh[i])); });
  for (std::size_t i = 0; i < fresh.size(); ++i) scores_[fresh[i]] = scores[i];
  tried_.insert(recipes.begin(), recipes.end());
  return mapped(recipes, [&](const Recipe& recipe) { return Form{recipe, networks_.at(recipe), ms_of(recipe)}; });
}

double Search::ms_of(const Recipe& recipe) const {
  const Scored& score = scores_.at(recipe);
  return score.standing.loses_against(scores_.at(bases_.at(recipe)).standing) ? HUGE_VAL : score.ms;
}

Form Search::form(const Recipe& recipe) { return scored({recipe})[0]; }

bool Search::guards_quantizing(const Rewrite* rewrite) const {
  return rewrite->guards_quantizing && context_.will_be_quantized;
}

double Search::expected_ms(const Recipe& recipe) const {
  double ms = ms_of(recipe);
  for (const Rewrite* rewrite : recipe)
    ms *= context_.is_quantized || context_.will_be_quantized ? rewrite->bias.quantized : rewrite->bias.in_float;
  return ms;
}

void Search::take_if_better(Form& current, const Form& trial, const Rewrite* added) {
  const Standing& standing = scores_.at(trial.recipe).standing;
  const Standing& so_far = scores_.at(current.recipe).standing;
  const bool is_fusion = added->choice == Choice::kIfQuickerOrToQuantize && context_.will_be_quantized;
  if (std::isfinite(trial.ms) && (guards_quantizing(added) || (is_fusion && !standing.loses_against(so_far)))) {
    safeguards_ = with(safeguards_, {added});
    saved_ms_[added] = current.ms - trial.ms;
    current = trial;
  } else if (standing.loses_against(so_far)) {
    refusals_[added] = {HUGE_VAL};
  } else if (standing.is_better_than(so_far) && std::isfinite(trial.ms)) {
    current = trial;  // It has the effect of a repair.
  } else if (added->choice == Choice::kUnlessSlower ? trial.ms < current.ms * (1 + kNoise)
                                                    : is_quicker(trial.ms, current.ms)) {
    saved_ms_[added] = current.ms - trial.ms;
    current = trial;
  } else {
    refusals_[added] = {trial.ms / current.ms, current.ms - trial.ms};
  }
}

void Search::try_in_turn(Form& current, Recipe waiting) {
  const auto is_idle = [&](const Rewrite* rewrite) {
    Recipe recipe = with(current.recipe, {rewrite});
    (void)network_of(recipe);
    return !contains(recipe, rewrite) || contains(current.recipe, rewrite);
  };
  while (true) {
    waiting.erase(waiting.begin(), std::ranges::find_if_not(waiting, is_idle));
    if (waiting.empty()) return;
    // A second thread scores the next trial, on the guess that this one is taken. The result does not depend on it.
    const Recipe trial = with(current.recipe, {waiting[0]});
    std::vector<Recipe> guesses;
    const auto next = std::find_if_not(waiting.begin() + 1, waiting.end(), is_idle);
    if (threads_ != 1 && next != waiting.end() && !scores_.contains(trial)) guesses.push_back(with(trial, {*next}));
    take_if_better(current, scored({trial}, guesses)[0], waiting[0]);
    waiting.erase(waiting.begin());
  }
}

void Search::try_combinations(Form& current, const Recipe& group) {
  std::vector<Recipe> subsets{{}};
  for (const Rewrite* rewrite : group) {
    for (const Recipe& subset : std::vector(subsets)) subsets.push_back(with(subset, {rewrite}));
  }
  const std::vector<Form> trials =
      scored(mapped(subsets, [&](const Recipe& subset) { return with(current.recipe, subset); }));
  const Form& best = *std::ranges::min_element(trials, {}, [&](const Form& form) {
    return std::pair(scores_.at(form.recipe).standing.loses_against(scores_.at(current.recipe).standing),
                     expected_ms(form.recipe));
  });
  const Recipe added = filtered(group, [&](const Rewrite* one) { return contains(best.recipe, one); });
  if (!added.empty()) saved_ms_[added.back()] = current.ms - best.ms;
  current = best;
  for (const Rewrite* rewrite : group) {
    const auto has_it = [&](const Form& form) { return contains(form.recipe, rewrite); };
    const std::vector<Form> with_it = filtered(trials, has_it);
    if (!with_it.empty()) refusals_[rewrite] = {std::ranges::min(with_it, {}, &Form::ms).ms / current.ms};
  }
}

Form Search::best(const Recipe& allowed, const Recipe& start) {
  const auto is_grouped = [](const Rewrite* rewrite) { return rewrite->choice == Choice::kWithItsGroup; };
  Form current = form(with(start, filtered(allowed, is_repair)));
  if (!std::isfinite(current.ms)) return current;
  try_in_turn(current, filtered(allowed, [&](const Rewrite* one) { return !is_grouped(one) && !is_repair(one); }));
  // A gain that was lost beside a cliff may count once the cliff is gone.
  const auto was_hidden = [&](const Rewrite* one) {
    return !is_grouped(one) && refusals_.contains(one) &&
           is_quicker(current.ms - refusals_.at(one).saved_ms, current.ms);
  };
  try_in_turn(current, filtered(allowed, was_hidden));
  try_combinations(current,
                   filtered(allowed, [&](const Rewrite* one) { return is_grouped(one) && !contains(start, one); }));
  return current;
}

std::vector<Form> Search::rivals(const Recipe& allowed, std::size_t count) {
  std::map<Recipe, Recipe> best_by_choice;
  const Recipe needed = with(repairs_of(allowed), safeguards_);
  for (const Recipe& recipe : tried_) {
    if (!std::ranges::includes(allowed, recipe) || !std::ranges::includes(recipe, needed) ||
        !std::isfinite(ms_of(recipe)))
      continue;
    const Recipe choice = filtered(
        recipe, [](const Rewrite* one) { return one->choice == Choice::kWithItsGroup || one->io == IoKind::kTypes; });
    const auto [entry, added] = best_by_choice.emplace(choice, recipe);
    if (expected_ms(recipe) < expected_ms(entry->second)) entry->second = recipe;
  }
  std::vector<Form> forms = scored(mapped(best_by_choice, [](const auto& entry) { return entry.second; }));
  std::ranges::stable_sort(forms, {}, [&](const Form& form) { return expected_ms(form.recipe); });
  forms.resize(std::min(forms.size(), count));
  return forms;
}

std::vector<Applied> Search::applied(const Recipe& recipe) {
  std::vector<Applied> list;
  Recipe done = repairs_of(recipe);
  for (const Rewrite* repair : done) {
    list.push_back({repair});
    for (const Repaired::Step& step : repair_steps_.at(done))
      list.back().count += step.repair == repair ? step.sites : 0;
  }
  for (const Rewrite* rewrite : filtered(recipe, std::not_fn(is_repair))) {
    const int before = network_of(done).sites;
    done.push_back(rewrite);
    list.push_back({rewrite, network_of(done).sites - before});
    if (saved_ms_.contains(rewrite)) list.back().saved_ms = saved_ms_.at(rewrite);
  }
  return list;
}

std::vector<Skipped> Search::skipped(const Recipe& allowed, const Recipe& recipe) const {
  std::vector<Skipped> list;
  for (const auto& [rewrite, refusal] : refusals_) {
    const double ratio = refusal.ratio;
    if (contains(recipe, rewrite) || !contains(allowed, rewrite)) continue;
    list.push_back({rewrite, !std::isfinite(ratio) ? "more of the model would leave the NPU, or could not be planned"
                             : ratio > 1 + kNoise  ? fmt::format("forecast {:.2f} times slower", ratio)
                                                   : "no gain is forecast"});
  }
  return list;
}

Network Search::replayed(const Recipe& recipe) const {
  Network network = networks_.at({});
  network.history = std::make_shared<std::vector<std::shared_ptr<const Edits>>>();
  if (const Recipe repairs = filtered(recipe, is_repair); !repairs.empty()) {
    Context context = context_;
    for (const Repaired::Step& step : repair_steps_.at(repairs)) {
      context.forced = step.forced;
      network = apply_rewrite(*step.repair, network, context);
    }
  }
  for (const Rewrite* rewrite : filtered(recipe, std::not_fn(is_repair)))
    network = apply_rewrite(*rewrite, network, context_);
  return network;
}

}  // namespace hexfit::rewrite
