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
    : context_(context), score_(std::move(score)), threads_(threads) {
  networks_.emplace(Recipe{}, std::move(original));
}

const Network& Search::network_of(Recipe& recipe) {
  Recipe done;
  for (const Rewrite* rewrite : recipe) {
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

std::vector<Form> Search::scored(std::vector<Recipe> recipes) {
  std::vector<Recipe> fresh;
  for (Recipe& recipe : recipes) {
    (void)network_of(recipe);
    if (!scores_.contains(recipe) && !contains(fresh, recipe)) fresh.push_back(recipe);
  }
  std::vector<double> times(fresh.size());
  parallel_for(fresh.size(), threads_, [&](std::size_t i) { times[i] = score_(networks_.at(fresh[i])); });
  for (std::size_t i = 0; i < fresh.size(); ++i) scores_[fresh[i]] = times[i];
  return mapped(recipes, [&](const Recipe& recipe) { return Form{recipe, networks_.at(recipe), scores_.at(recipe)}; });
}

Form Search::form(const Recipe& recipe) { return scored({recipe})[0]; }

bool Search::needs_no_gain(const Rewrite* rewrite) const {
  return rewrite->choice == Choice::kUnlessSlower ||
         (rewrite->choice == Choice::kIfQuickerOrToQuantize && context_.will_be_quantized);
}

double Search::expected_ms(const Recipe& recipe) const {
  double ms = scores_.at(recipe);
  for (const Rewrite* rewrite : recipe)
    ms *= context_.is_quantized || context_.will_be_quantized ? rewrite->bias.quantized : rewrite->bias.in_float;
  return ms;
}

void Search::take_if_better(Form& current, const Form& trial, const Rewrite* added) {
  if (needs_no_gain(added) ? trial.ms < current.ms * (1 + kNoise) : is_quicker(trial.ms, current.ms)) {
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
    std::vector<Recipe> trials{with(current.recipe, {waiting[0]})};
    const auto next = std::find_if_not(waiting.begin() + 1, waiting.end(), is_idle);
    if (threads_ != 1 && next != waiting.end() && !scores_.contains(trials[0]))
      trials.push_back(with(trials[0], {*next}));
    take_if_better(current, scored(trials)[0], waiting[0]);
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
  const Form& best = *std::ranges::min_element(trials, {}, [&](const Form& form) { return expected_ms(form.recipe); });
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
  Form current = form(start);
  try_in_turn(current, filtered(allowed, std::not_fn(is_grouped)));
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
  for (const auto& [recipe, ms] : scores_) {
    if (!std::ranges::includes(allowed, recipe) || !std::isfinite(ms)) continue;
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
  Recipe done;
  for (const Rewrite* rewrite : recipe) {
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
  for (const Rewrite* rewrite : recipe) network = apply_rewrite(*rewrite, network, context_);
  return network;
}

}  // namespace hexfit::rewrite
