// What a user should know about a plan beside its figures.
#pragma once

#include <string>
#include <vector>

#include "app/answer/answer.h"

namespace hexfit {

/// What may stop it from running on the NPU, then those of the model's warnings that hold at its precision.
[[nodiscard]] std::vector<Warning> warnings_for(const Model& model, const Deployment& deployment);

/// That the target is the default, if the request names none.
[[nodiscard]] std::vector<std::string> target_notes(const Request& request);

/// The model's assumptions, then those of this request, and what a cache written in place would save.
[[nodiscard]] std::vector<std::string> notes_for(const Answer& answer);

}  // namespace hexfit
