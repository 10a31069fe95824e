// From a parsed file to a model: the chosen part of its graph, with every shape known.
#pragma once

#include "import/import.h"
#include "import/onnx_file.h"

namespace hexfit {

[[nodiscard]] Model import_graph(const file::Model& file, const ImportOptions& options);

}  // namespace hexfit
