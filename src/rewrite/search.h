// Chooses rewrites by a score. It knows nothing of the chip: the caller's score does.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "rewrite/repair.h"
#include "rewrite/table.h"

namespace hexfit::rewrite {

struct Scored {
  double ms = 0;  ///< Infinity if it cannot be planned.
  Standing standing;
};

/// It is called from several threads.
using Score = std::function<Scored(const Network&)>;

struct Applied {
  const Rewrite* rewrite = nullptr;
  int count = 0;
  std::optional<double> saved_ms;  ///< When the search took it. Of several that were taken at once, the last has it.
};

struct Skipped {
  const Rewrite* rewrite = nullptr;
  std::string reason;
};

struct Form {
  Recipe recipe;  ///< Only those that match.
  Network network;
  double ms = 0;  ///< Infinity if less of it stays on the NPU than with its repairs alone.
};

class Search {
 public:
  Search(Network original, Context context, Score score, int threads);

  /// All of `recipe`, whatever it scores.
  [[nodiscard]] Form form(const Recipe& recipe);
  /// The quickest form that it finds with the rewrites of `start`, the repairs of `allowed` that help, and any others
  /// of `allowed`.
  [[nodiscard]] Form best(const Recipe& allowed, const Recipe& start = {});
  /// Of the forms tried so far that have the repairs of `allowed` and use no more than it, the quickest with each
  /// choice of those that the score is least sure of; quickest first.
  [[nodiscard]] std::vector<Form> rivals(const Recipe& allowed, std::size_t count);

  [[nodiscard]] std::vector<Applied> applied(const Recipe& recipe);
  /// Those that the search took since a quantiser needs them.
  [[nodiscard]] const Recipe& safeguards() const { return safeguards_; }
  /// Each of `allowed` that matches, but is not in `recipe`.
  [[nodiscard]] std::vector<Skipped> skipped(const Recipe& allowed, const Recipe& recipe) const;
  /// The network again, with the `history` that the check needs.
  [[nodiscard]] Network replayed(const Recipe& recipe) const;

 private:
  struct Refusal {
    double ratio = 1;  ///< Of the time with the rewrite to the time without.
    double saved_ms = 0;
  };

  /// Drops from `recipe` what does not match.
  const Network& network_of(Recipe& recipe);
  /// The repairs of `recipe` that help.
  Recipe repairs_of(const Recipe& recipe);
  /// `guesses` are scored too, as they may be asked for next.
  std::vector<Form> scored(std::vector<Recipe> recipes, std::vector<Recipe> guesses = {});
  [[nodiscard]] double ms_of(const Recipe& recipe) const;
  void take_if_better(Form& current, const Form& trial, const Rewrite* added);
  /// The score, with the biases of its rewrites.
  [[nodiscard]] double expected_ms(const Recipe& recipe) const;
  void try_in_turn(Form& current, Recipe waiting);
  void try_combinations(Form& current, const Recipe& group);
  [[nodiscard]] bool guards_quantizing(const Rewrite* rewrite) const;

  Context context_;
  Score score_;
  int threads_;
  std::map<Recipe, Network> networks_;  ///< Of each recipe that was built, and each of its beginnings.
  std::set<Recipe> idle_;               ///< Recipes whose last rewrite does not match.
  std::map<Recipe, std::vector<Repaired::Step>> repair_steps_;  ///< By the repairs that were offered, or that helped.
  std::map<Recipe, Scored> scores_;
  std::map<Recipe, Recipe> bases_;  ///< What of each recipe is taken at any cost. It must keep as much on the NPU.
  Recipe safeguards_;
  std::set<Recipe> tried_;  ///< Those with scores, but for guesses, which depend on the threads.
  std::map<const Rewrite*, double> saved_ms_;
  std::map<const Rewrite*, Refusal> refusals_;  ///< The last of each.
};

}  // namespace hexfit::rewrite
