// Writes parts of a model as ONNX files.
#pragma once

#include <string>
#include <vector>

#include "onnx/write/static_model.h"

namespace hexfit {

struct PartToWrite {
  std::string name;  ///< Of the graph, and of its files: NAME.onnx, and NAME.weights for external data.
  const ModelPart* part = nullptr;
};

struct TextToWrite {
  std::string file_name;
  std::string text;
};

struct Written {
  std::vector<std::string> models;  ///< Paths, one for each part.
  std::vector<std::string> files;   ///< Every path written.
  std::vector<std::string> absent;  ///< The files of weights that are still referred to, as they are not there to copy.
};

/// Makes `folder` if it is missing, and writes all of the files or none. Throws BadInput, before it writes anything, if
/// that would replace one of `inputs` or a file of the model's weights.
Written write_parts(const StaticModel& model, const std::vector<PartToWrite>& parts,
                    const std::vector<TextToWrite>& texts, const std::string& folder, std::vector<std::string> inputs);

}  // namespace hexfit
