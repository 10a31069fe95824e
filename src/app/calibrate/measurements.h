// Measured times, each paired with the forecast's plan, which is assumed to have run.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "app/answer/request.h"
#include "timing/input.h"

namespace hexfit {

struct Measurement {
  std::int64_t line = 0;
  std::string model;   ///< As the table names it.
  std::string family;  ///< The model, where the table has no families.
  Settings settings;   ///< The options that the row's other columns stand for.
  Request request;
  double ms = 0;
  std::size_t chip = 0;  ///< In `Measurements::chips`.
  std::shared_ptr<const TimingInput> timing_input;
};

struct Measurements {
  std::vector<Target> chips;
  std::vector<Measurement> rows;
  std::vector<std::string> skipped;  ///< For each row left out, its line and the cause.
  std::vector<std::string> ignored_columns;
};

/// Models are sought in `folder`, or else beside the table. A row's columns override `defaults`. Rows marked suspect
/// are dropped. Throws BadInput, naming the line, for a cell that makes no sense.
[[nodiscard]] Measurements read_measurements(const std::string& path, const std::string& folder,
                                             const Settings& defaults);

/// Gives each row its timing input, or skips it. A model is read once, and rows that would get the same plan share one.
[[nodiscard]] Measurements with_timing_inputs(Measurements measurements);

}  // namespace hexfit
