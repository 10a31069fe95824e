// The options of a request, in one table for the command line, Python, advice and sweeps.
#pragma once

#include <span>

#include "app/answer/request.h"

namespace hexfit {

struct RequestOption {
  const char* name;
  const char* value;  ///< What help calls the value.
  const char* group;
  const char* help;
  void (*apply)(Request& request, const Setting& setting);
};

/// The group of the options that change what is imported; the others change only how it is planned.
inline constexpr const char* kModelGroup = "The model";

[[nodiscard]] std::span<const RequestOption> request_options();

}  // namespace hexfit
