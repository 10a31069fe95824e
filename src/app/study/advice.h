// Plans each change that a user could make, and ranks them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "app/study/changes.h"
#include "base/json.h"

namespace hexfit {

/// A change is worth making if it leaves at most this share of the time. A smaller gain is within the estimate's noise.
inline constexpr double kWorthwhile = 0.98;

struct Trial {
  Change change;
  double ms = 0;
  std::int64_t spilled = 0;
  double speedup = 1;  ///< For the same work: a call with another chunk does more or less of it.
  bool helps = false;
  Json plan;
  std::string command;  ///< That makes the change, if it takes more than its options.
};

/// Whether the chip lacks the model's number format, so that any change which it takes is a gain.
[[nodiscard]] bool is_refused(const Answer& answer);

/// Whether `optimize` takes this request for the model of `now`.
[[nodiscard]] bool can_be_rewritten(const Request& request, const Answer& now);

/// The command that quantises the model as this change says. Empty if it says nothing of the kind, or none can.
[[nodiscard]] std::string quantizing_command(const Settings& settings, const Answer& now, const Change& change);

/// Each change that can be planned and that the chip would take, and the best of each kind at once; quickest first.
/// `now` answers `settings`. Of each answer only what `record` returns is kept; it is called from any thread.
[[nodiscard]] std::vector<Trial> try_changes(const Settings& settings, const Answer& now,
                                             const std::function<Json(const Answer&)>& record);

}  // namespace hexfit
