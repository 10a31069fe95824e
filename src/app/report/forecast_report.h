// The forecast and the time of an answer, as text and JSON.
#pragma once

#include <optional>
#include <string>

#include "app/answer/answer.h"
#include "base/json.h"

namespace hexfit {

/// The vendor's compiler, unconfigured and as configured, above our plan. For an answer with a forecast.
[[nodiscard]] std::string forecast_table(const Answer& answer);
/// Which setting to give the vendor's compiler, if leaving it out would cost time.
[[nodiscard]] std::optional<std::string> vtcm_mb_advice(const Answer& answer);
/// A decoder's rates; empty for any other model.
[[nodiscard]] std::string llm_lines(const Answer& answer);

[[nodiscard]] Json forecast_json(const Forecast& forecast);
/// With what other budgets would change.
[[nodiscard]] Json forecast_json(const Forecast& forecast, const Outlook& outlook);
/// For a decoder.
[[nodiscard]] Json llm_json(const Answer& answer);

/// The simulated timelines of the forecast and of our plan, for Perfetto.
[[nodiscard]] std::string answer_trace(const Answer& answer);

}  // namespace hexfit
