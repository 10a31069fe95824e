// What `plan` does with an answer, for the commands that take its options.
#pragma once

#include <vector>

#include "app/answer/answer.h"
#include "app/commands/command.h"
#include "qualcomm/compiler/compile.h"

namespace hexfit {

/// The files that `plan` can write, and its gates.
[[nodiscard]] std::vector<Option> plan_options();

/// Refuses a bad value of those options, before any search.
void check_plan_options(const Call& call);
/// That, and then the call's answer.
[[nodiscard]] Answer answer_call(const Call& call);

/// Whether to make a file for this `Call::output`. A page that nobody named is left out if it would take many
/// megabytes.
[[nodiscard]] bool is_wanted(const std::optional<std::string>& path, const Answer& answer);

/// The first screen, the JSON, the verdict of the gates, and the files asked for.
[[nodiscard]] Reply plan_reply(const Call& call, const Answer& answer);

/// --python and --timeout, for the commands that run Qualcomm's compiler.
[[nodiscard]] std::vector<Option> compiler_options();
[[nodiscard]] CompileOptions compile_options(const Call& call, const Request& request);

}  // namespace hexfit
