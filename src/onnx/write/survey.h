// What importing a graph shows of each of its tensors.
#pragma once

#include <string>
#include <unordered_set>

#include "onnx/document/topology.h"
#include "onnx/import/import.h"

namespace hexfit {

struct Survey {
  Model model;  ///< With every tensor that is read as an output.
  /// The tensors after an unknown operator or a length that depends on the data, whose shapes are guesses.
  std::unordered_set<std::string> uncertain;
};

[[nodiscard]] Survey survey_of(const file::Model& file, const file::Selection& part, ImportOptions options);

}  // namespace hexfit
