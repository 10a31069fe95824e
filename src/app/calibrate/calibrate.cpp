#include "app/calibrate/calibrate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/parallel.h"
#include "base/ranges.h"
#include "target/keys.h"
#include "timing/simulate.h"

namespace hexfit {
namespace {

constexpr const char* kTimingsKey = "calibration.timings";

/// More digits would claim what no timing shows.
double to_four_digits(double value) { return std::stod(fmt::format("{:.4g}", value)); }

double count_timings(const Measurements& measurements, const Target& chip) {
  return static_cast<double>(std::ranges::count_if(
      measurements.rows, [&](const Measurement& row) { return measurements.chips[row.chip].name == chip.name; }));
}

std::vector<UnitPrices> prices_by_chip(const Measurements& measurements, const Calibration& calibration) {
  return mapped(measurements.chips, [&](const Target& chip) { return prices_of(calibration.applied_to(chip)); });
}

Latency predict(const Measurements& measurements, const Measurement& row, const std::vector<UnitPrices>& prices) {
  return with_margins(latency_range(simulate(*row.timing_input, prices[row.chip])), measurements.chips[row.chip]);
}

std::string fitted_line(std::string_view key, double value, const std::string& source) {
  return fmt::format("{} = {{ value = {}, basis = \"fitted\", source = \"{}\" }}\n", key, value, source);
}

}  // namespace

Target without_fitted_speeds(Target chip) {
  for (const Knob& knob : knobs()) {
    Provenance& provenance = chip.provenance.find(knob.key)->second;
    if (provenance.basis != "fitted") continue;
    provenance = knob.rule().default_provenance;
    knob.set(chip, knob.rule().default_value);
  }
  return chip;
}

Calibration calibrate(const Measurements& measurements, const std::optional<std::string>& left_out) {
  // Networks of one family err alike, so a family with four times the rows counts only twice as much.
  std::map<std::string, double> rows_of;
  for (const Measurement& row : measurements.rows) ++rows_of[row.family];
  const double mean_rows = static_cast<double>(measurements.rows.size()) / static_cast<double>(rows_of.size());
  std::vector<Timing> timings;
  for (const Measurement& row : measurements.rows) {
    if (row.family == left_out) continue;
    timings.push_back({row.timing_input.get(), row.chip, row.ms, std::sqrt(mean_rows / rows_of[row.family])});
  }
  return fit_timings(measurements.chips, timings);
}

std::vector<Latency> predictions(const Measurements& measurements, const Calibration& calibration) {
  const std::vector<UnitPrices> prices = prices_by_chip(measurements, calibration);
  return mapped(measurements.rows, [&](const Measurement& row) { return predict(measurements, row, prices); });
}

std::vector<Latency> left_out_predictions(const Measurements& measurements, int threads) {
  const std::vector<Measurement>& rows = measurements.rows;
  std::set<std::string> names;
  for (const Measurement& row : rows) names.insert(row.family);
  const std::vector<std::string> families(names.begin(), names.end());
  std::vector<Latency> times(rows.size());
  parallel_for(families.size(), threads, [&](std::size_t family) {
    const std::vector<UnitPrices> prices = prices_by_chip(measurements, calibrate(measurements, families[family]));
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (rows[i].family == families[family]) times[i] = predict(measurements, rows[i], prices);
    }
  });
  return times;
}

Target calibrated_target(const Target& prior, const Measurements& measurements, const Calibration& calibration,
                         const std::string& source) {
  Target chip = prior;
  const auto set_fitted = [&](const std::string& key, double value) {
    target_keys().at(key).set(chip, value);
    chip.provenance[key] = {"fitted", source};
  };
  for (const Knob& knob : knobs()) {
    const double value = calibration.value(prior, knob);
    if (value != knob.get(prior)) set_fitted(std::string(knob.key), to_four_digits(value));
  }
  const double timings = count_timings(measurements, chip);
  if (timings > 0) set_fitted(kTimingsKey, timings);
  return chip;
}

std::string shared_values_toml(const Measurements& measurements, const Calibration& calibration,
                               const std::string& source) {
  std::string text = "# Written by `hexfit calibrate --shared`; bench/latency.py --write runs it.\n";
  std::set<std::string> written;
  for (int scope = 0; scope < kScopes; ++scope) {
    for (const Target& chip : measurements.chips) {
      const std::string section = scope_name(chip, scope);
      if (!written.insert(section).second) continue;
      text += fmt::format("\n[{}]\n", section);
      for (const Knob& knob : knobs()) {
        if (!calibration.shifts.contains({std::string(knob.key), section})) continue;
        text += fitted_line(knob.key, to_four_digits(calibration.value(chip, knob, scope + 1)), source);
      }
      if (scope == kScopes - 1) text += fitted_line(kTimingsKey, count_timings(measurements, chip), source);
    }
  }
  return text;
}

}  // namespace hexfit
