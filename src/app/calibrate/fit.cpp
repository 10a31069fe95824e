// Levenberg-Marquardt. A simulated time is the price of its critical path, so one simulation of each timing gives the
// whole Jacobian. Simulating is nearly all of the work, so the paths are kept for a few steps at a time.
#include "app/calibrate/fit.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/interrupt.h"
#include "base/ranges.h"
#include "timing/simulate.h"

namespace hexfit {
namespace {

/// The log error that counts as much as one spread of a prior. Larger errors count less and less (Cauchy's loss).
constexpr double kNoise = 0.08;
constexpr double kOutlier = 2;        ///< In units of the noise.
constexpr double kRangeSlack = 0.01;  ///< How stiffly a value is held in its range.
constexpr int kStepsOnOnePath = 4;

bool is_fixed(const Target& target, const Knob& knob) {
  return target.provenance.find(knob.key)->second.basis == "published" || knob.get(target) <= 0;
}

/// A value that starts outside its range may stay there.
std::pair<double, double> range_of(const Target& prior, const Knob& knob) {
  const double start = knob.get(prior);
  return {std::min(knob.least, start), std::max(knob.most, start)};
}

/// The loss at a point, and its quadratic model.
struct Expansion {
  double loss = 0;
  Eigen::VectorXd gradient;
  Eigen::MatrixXd curvature;
};

struct TimedPath {
  Timing timing;
  UnitCounts path;  ///< What its critical path asked for at the last simulation.
};

class Problem {
 public:
  Problem(std::span<const Target> chips, std::span<const Timing> timings) : chips_(chips), timings_of_(chips.size()) {
    // One plan's errors on several chips are mostly the same error, so together they count as one timing.
    std::map<const TimingInput*, int> sharing;
    for (const Timing& timing : timings) ++sharing[timing.timing_input];
    for (Timing timing : timings) {
      timing.weight /= sharing[timing.timing_input];
      timings_of_[timing.chip].push_back({timing});
    }
    variables_of_.resize(chips.size(), std::vector<std::vector<int>>(knobs().size()));
    for (std::size_t chip = 0; chip < chips.size(); ++chip) {
      if (!timings_of_[chip].empty()) add_variables(chip);
    }
  }

  [[nodiscard]] Eigen::Index size() const { return static_cast<Eigen::Index>(spreads_.size()); }

  void find_paths(const Eigen::VectorXd& shifts) {
    const Calibration now = calibration(shifts);
    for (std::size_t chip = 0; chip < chips_.size(); ++chip) {
      const UnitPrices prices = prices_of(now.applied_to(chips_[chip]));
      for (auto& [timing, path] : timings_of_[chip]) {
        throw_if_interrupted();
        path = critical_demand(*timing.timing_input, simulate(*timing.timing_input, prices));
      }
    }
  }

  [[nodiscard]] Expansion expand(const Eigen::VectorXd& shifts, double outlier) const {
    Expansion result{0, Eigen::VectorXd::Zero(size()), Eigen::MatrixXd::Zero(size(), size())};
    for (Eigen::Index i = 0; i < size(); ++i) {
      const double stiffness = 1 / (spreads_[i] * spreads_[i]);
      result.loss += stiffness * shifts[i] * shifts[i] / 2;
      result.gradient[i] = stiffness * shifts[i];
      result.curvature(i, i) = stiffness;
    }
    for (std::size_t chip = 0; chip < chips_.size(); ++chip) {
      if (!timings_of_[chip].empty()) add_chip(chip, shifts, outlier, result);
    }
    return result;
  }

  [[nodiscard]] Calibration calibration(const Eigen::VectorXd& shifts) const {
    Calibration result;
    for (const auto& [name, variable] : variables_) {
      if (shifts[variable] != 0) result.shifts[name] = shifts[variable];
    }
    return result;
  }

 private:
  void add_variables(std::size_t chip) {
    for (std::size_t k = 0; k < knobs().size(); ++k) {
      const Knob& knob = knobs()[k];
      for (int scope = 0; scope < kScopes; ++scope) {
        if (knob.spread[scope] == 0 || is_fixed(chips_[chip], knob)) continue;
        const auto [entry, is_new] = variables_.try_emplace({std::string(knob.key), scope_name(chips_[chip], scope)},
                                                            static_cast<int>(spreads_.size()));
        if (is_new) spreads_.push_back(knob.spread[scope]);
        variables_of_[chip][k].push_back(entry->second);
      }
    }
  }

  /// Adds a residual whose derivative by the logarithm of each of the chip's knobs is `slopes`.
  void add_residual(std::size_t chip, double residual, double weight, std::span<const double> slopes,
                    Expansion& result) const {
    std::vector<std::pair<int, double>> row;
    for (std::size_t k = 0; k < slopes.size(); ++k) {
      if (slopes[k] == 0) continue;
      for (const int variable : variables_of_[chip][k]) row.emplace_back(variable, slopes[k]);
    }
    for (const auto& [i, slope] : row) {
      result.gradient[i] += weight * residual * slope;
      for (const auto& [j, other] : row) result.curvature(j, i) += weight * slope * other;
    }
  }

  /// The chip at this point, and the penalty for its values that are out of range.
  Target shifted(std::size_t chip, const Eigen::VectorXd& shifts, Expansion& result) const {
    Target target = chips_[chip];
    for (std::size_t k = 0; k < knobs().size(); ++k) {
      if (variables_of_[chip][k].empty()) continue;
      double value = knobs()[k].get(target);
      for (const int variable : variables_of_[chip][k]) value *= std::exp(shifts[variable]);
      knobs()[k].set(target, value);
      const auto [least, most] = range_of(chips_[chip], knobs()[k]);
      const double excess = std::log(value / std::clamp(value, least, most)) / kRangeSlack;
      if (excess == 0) continue;
      std::vector<double> slopes(knobs().size(), 0);
      slopes[k] = 1 / kRangeSlack;
      result.loss += excess * excess / 2;
      add_residual(chip, excess, 1, slopes, result);
    }
    return target;
  }

  void add_chip(std::size_t chip, const Eigen::VectorXd& shifts, double outlier, Expansion& result) const {
    constexpr double kNudge = 1e-6;
    Target target = shifted(chip, shifts, result);
    const UnitPrices prices = prices_of(target);
    std::vector<UnitPrices> nudged;
    for (const Knob& knob : knobs()) {
      const double before = knob.get(target);
      knob.set(target, before * (1 + kNudge));
      nudged.push_back(prices_of(target));
      knob.set(target, before);
    }
    for (const TimedPath& timed : timings_of_[chip]) {
      const auto ms = [&](const UnitPrices& at) {
        return std::inner_product(timed.path.values.begin(), timed.path.values.end(), at.values.begin(), 1e-12);
      };
      const auto slopes =
          mapped(nudged, [&](const UnitPrices& at) { return (ms(at) / ms(prices) - 1) / kNudge / kNoise; });
      const double residual = std::log(ms(prices) / timed.timing.ms) / kNoise;
      const double relative = residual * residual / (outlier * outlier);
      result.loss += timed.timing.weight * outlier * outlier * std::log1p(relative) / 2;
      add_residual(chip, residual, timed.timing.weight / (1 + relative), slopes, result);
    }
  }

  std::span<const Target> chips_;
  std::vector<std::vector<TimedPath>> timings_of_;
  std::map<std::pair<std::string, std::string>, int> variables_;
  std::vector<double> spreads_;
  std::vector<std::vector<std::vector<int>>> variables_of_;  ///< By chip and knob.
};

Eigen::VectorXd descend(const Problem& problem, Eigen::VectorXd shifts, double outlier) {
  Expansion here = problem.expand(shifts, outlier);
  double damping = 2;
  for (int step = 0; step < kStepsOnOnePath && problem.size() > 0; ++step) {
    Eigen::MatrixXd damped = here.curvature;
    damped.diagonal().array() += damping;
    const Eigen::VectorXd next = shifts - damped.llt().solve(here.gradient);
    Expansion there = problem.expand(next, outlier);
    const double gain = here.loss - there.loss;
    damping *= gain > 0 ? 0.3 : 8;
    if (gain > 0) {
      shifts = next;
      here = std::move(there);
    }
    if (std::abs(gain) < 1e-4 * here.loss) break;
  }
  return shifts;
}

}  // namespace

std::string scope_name(const Target& target, int scope) {
  if (scope == 0) return "all";
  return scope == 1 ? target.chip.version() : target.name;
}

double Calibration::value(const Target& prior, const Knob& knob, int scopes) const {
  double result = knob.get(prior);
  if (is_fixed(prior, knob)) return result;
  for (int scope = 0; scope < scopes; ++scope) {
    const auto found = shifts.find({std::string(knob.key), scope_name(prior, scope)});
    if (found != shifts.end()) result *= std::exp(found->second);
  }
  const auto [least, most] = range_of(prior, knob);
  return std::clamp(result, least, most);
}

Target Calibration::applied_to(Target prior) const {
  for (const Knob& knob : knobs()) knob.set(prior, value(prior, knob));
  return prior;
}

Calibration fit_timings(std::span<const Target> chips, std::span<const Timing> timings) {
  Problem problem(chips, timings);
  Eigen::VectorXd shifts = Eigen::VectorXd::Zero(problem.size());
  // Far from the answer every timing looks like an outlier, so the first rounds discount almost none.
  for (const double leniency : {5, 5, 3, 2, 1, 1, 1, 1}) {
    problem.find_paths(shifts);
    shifts = descend(problem, shifts, leniency * kOutlier);
  }
  return problem.calibration(shifts);
}

}  // namespace hexfit
