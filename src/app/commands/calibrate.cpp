#include "app/calibrate/calibrate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "app/commands/command.h"
#include "app/report/plan_json.h"
#include "app/report/terminal.h"
#include "base/text.h"

namespace hexfit {
namespace {

constexpr const char* kTable = "MEASUREMENTS.csv";
constexpr std::size_t kSkippedShown = 5;

Measurements usable_measurements(const Call& call) {
  const std::optional<Setting> folder = call.find("--models");
  Measurements listed = read_measurements(call.value(kTable), folder ? folder->value : "", call.settings);
  (void)call.output("-o");  // The table has named every input, and the long work comes next.
  Measurements measurements = with_timing_inputs(std::move(listed));
  if (measurements.rows.empty()) {
    const std::vector<std::string>& skipped = measurements.skipped;
    throw BadInput(fmt::format("{} has no timing that can be used{}", call.value(kTable),
                               skipped.empty() ? "" : ": " + skipped[0]),
                   "give rows of model,latency_ms; --models DIR says where the models are");
  }
  return measurements;
}

/// The chip that is asked for, or the only one that was timed, or the default.
Target chosen_chip(const Request& request, const Measurements& measurements) {
  const std::size_t first = measurements.rows[0].chip;
  const bool alone = std::ranges::all_of(measurements.rows, [&](const Measurement& row) { return row.chip == first; });
  if (!request.target && alone) return measurements.chips[first];
  return find_target(request.target.value_or(kDefaultTarget));
}

/// The file's name, safe between quotes.
std::string source_name(const std::string& path) {
  std::string name = printable(path.substr(path.rfind('/') + 1));
  std::erase_if(name, [](char letter) { return letter == '"' || letter == '\\'; });
  return "hexfit calibrate, on " + name;
}

std::vector<double> sorted_errors(const Measurements& measurements, const std::vector<Latency>& times) {
  std::vector<double> errors;
  errors.reserve(times.size());
  for (std::size_t i = 0; i < times.size(); ++i)
    errors.push_back(std::abs(times[i].expected / measurements.rows[i].ms - 1));
  std::ranges::sort(errors);
  return errors;
}

std::vector<Warning> fit_warnings(const Measurements& measurements, const std::vector<Latency>& fitted) {
  constexpr double kMostError = 0.4;  // Three times that of the built-in targets.
  const double median = sorted_errors(measurements, fitted)[fitted.size() / 2];
  if (median <= kMostError) return {};
  return {
      {"poor_fit", "",
       fmt::format("no speeds explain these timings: after the fit they are still {:.0f}% off at the median",
                   100 * median),
       "check that they are in milliseconds, for the NPU alone, and for the chip and precision that each row names"}};
}

std::vector<std::string> error_row(const char* title, const Measurements& measurements,
                                   const std::vector<Latency>& times) {
  const std::vector<double> errors = sorted_errors(measurements, times);
  const auto percent = [&](std::size_t tenths) {
    return fmt::format("{:.1f}%", 100 * errors[errors.size() * tenths / 10]);
  };
  return {title, percent(5), percent(9)};
}

std::string values_text(const Target& before, const Target& after) {
  Rows rows{{"value", "before", "after"}};
  for (const Knob& knob : knobs()) {
    if (knob.get(before) == knob.get(after)) continue;
    rows.push_back({std::string(knob.key), fmt::format("{}", knob.get(before)), fmt::format("{}", knob.get(after))});
  }
  return table(rows, "lrr");
}

std::string skipped_text(const std::vector<std::string>& skipped) {
  if (skipped.empty()) return {};
  std::string text = fmt::format("\n{} of the rows could not be used:\n", skipped.size());
  for (std::size_t i = 0; i < std::min(skipped.size(), kSkippedShown); ++i) text += "  " + paragraph(skipped[i], 4);
  return text;
}

/// A misspelt column would otherwise change the fit without a word.
std::vector<std::string> ignored_notes(const std::vector<std::string>& columns) {
  if (columns.empty()) return {};
  return {fmt::format("These columns mean nothing to hexfit, and were ignored: {}.", fmt::join(columns, ", "))};
}

Json rows_json(const Measurements& measurements, const std::vector<Latency>& fitted,
               const std::vector<Latency>& left_out) {
  Json::List list;
  for (std::size_t i = 0; i < fitted.size(); ++i) {
    const Measurement& row = measurements.rows[i];
    list.push_back(Json::object({{"line", row.line},
                                 {"model", row.model},
                                 {"target", measurements.chips[row.chip].name},
                                 {"measured_ms", row.ms},
                                 {"fitted_ms", latency_json(fitted[i])},
                                 {"left_out_ms", left_out.empty() ? Json() : latency_json(left_out[i])}}));
  }
  return list;
}

Reply run_calibrate(const Call& call) {
  const Request request = parse_request({}, call.settings);
  Measurements measurements = usable_measurements(call);
  const std::string output = call.output("-o").value();
  Target before = chosen_chip(request, measurements);
  const bool shared = call.find("--shared").has_value();
  if (shared || call.find("--fresh")) {
    before = without_fitted_speeds(std::move(before));
    for (Target& chip : measurements.chips) chip = without_fitted_speeds(std::move(chip));
  }

  const Calibration calibration = calibrate(measurements);
  const std::string source = source_name(call.value(kTable));
  const Target after = calibrated_target(before, measurements, calibration, source);
  const std::vector<Latency> fitted = predictions(measurements, calibration);
  Rows errors{{"error", "median", "90th percentile"},
              error_row("before", measurements, predictions(measurements, {})),
              error_row("after", measurements, fitted)};
  std::vector<Latency> left_out;
  if (call.find("--cross-validate")) {
    left_out = left_out_predictions(measurements, request.policy.threads);
    errors.push_back(error_row("each family left out", measurements, left_out));
  }

  Json values = Json::object();
  for (const Knob& knob : knobs()) values[knob.key] = knob.get(after);
  const auto own = std::ranges::count_if(
      measurements.rows, [&](const Measurement& row) { return measurements.chips[row.chip].name == after.name; });
  const std::vector<std::string> notes = ignored_notes(measurements.ignored_columns);
  const std::vector<Warning> warnings = fit_warnings(measurements, fitted);
  return {.text = paragraph(fmt::format("Fitted {} to {}, {} of them its own, and wrote {}.", full_name(after),
                                        count_of(std::ssize(fitted), "timing"), own, output)) +
                  "\n" + table(errors, "lrr") + "\n" + values_text(before, after) + skipped_text(measurements.skipped) +
                  warning_lines("Warning", warnings) + note_lines(notes),
          .json = Json::object({{"target", after.name},
                                {"values", values},
                                {"timings", rows_json(measurements, fitted, left_out)},
                                {"skipped", Json::list(measurements.skipped)},
                                {"warnings", warnings_json({}, warnings)},
                                {"notes", Json::list(notes)}}),
          .files = {{output, shared ? shared_values_toml(measurements, calibration, source) : to_toml(after)}}};
}

}  // namespace

Command calibrate_command() {
  return {.name = "calibrate",
          .summary = "Fit a target's speeds to your own timings",
          .examples = {"calibrate timings.csv --target sm8650 -o my_phone.toml",
                       "calibrate timings.csv --models models/ --vendor-level 3 --cross-validate -o my_phone.toml"},
          .options = {{kTable, "", "Columns: model, latency_ms; optional: soc, precision, vtcm_mb, level, dims, family",
                       true},
                      {"-o,--output", "TARGET.toml", "The target file to write", true},
                      {"--models", "DIR", "Where the models are (default: beside the table)"},
                      {"--cross-validate", "", "Also give the error with each family, or model, left out of the fit"},
                      {"--fresh", "", "Start from the defaults, not from values fitted before"},
                      {"--shared", "", "Start afresh, and write every chip's values as a file for targets/fitted/"}},
          .takes = Takes::kAllOptions,
          .run = run_calibrate};
}

}  // namespace hexfit
