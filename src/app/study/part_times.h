// How long the parts of a split model take.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/answer/answer.h"
#include "onnx/document/document.h"

namespace hexfit {

struct PartTimes {
  std::vector<Latency> parts;          ///< Empty if they cannot be timed.
  Latency total;                       ///< One after another, with no time between them.
  std::optional<double> tokens_per_s;  ///< Of a decoder: generated with a chunk of 1, otherwise read from a prompt.
  std::int64_t chunk = 0;
  std::vector<std::string> notes;
};

/// The forecast of each part as a model of its own, so with its own call and the transfers at its borders. `request`
/// is about the whole model.
[[nodiscard]] PartTimes time_parts(const Request& request, const Machine& machine,
                                   const std::vector<file::Document>& parts);

}  // namespace hexfit
