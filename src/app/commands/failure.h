// An exception as an exit code and a message.
#pragma once

#include <string>

#include "base/error.h"
#include "hexfit/hexfit.h"

namespace hexfit {

/// The cause, then the fix on a line of its own. It holds no terminal control codes.
[[nodiscard]] std::string described(const Error& error);

/// For the exception that is being handled.
[[nodiscard]] Result failed_result();

}  // namespace hexfit
