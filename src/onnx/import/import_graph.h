// From a parsed file to a model: the chosen part of its graph, with every shape known.
#pragma once

#include "onnx/document/onnx_file.h"
#include "onnx/import/import.h"

namespace hexfit {

[[nodiscard]] Model import_graph(const file::Model& file, const ImportOptions& options);

}  // namespace hexfit
