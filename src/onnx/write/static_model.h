// An ONNX file with its dimensions bound, and the graphs that can be written from it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "onnx/document/onnx_file.h"
#include "onnx/import/import.h"

namespace hexfit {

/// A graph to write. It gets the initializers that it reads.
struct ModelPart {
  std::vector<const file::Node*> nodes;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// `whole` points into `file`.
struct StaticModel {
  FileBytes bytes;
  std::optional<std::string> folder;  ///< Of its external data, with a final slash unless it is empty.
  std::unique_ptr<const file::Model> file;
  ModelPart whole;
  /// The tensors whose shapes are certain: not those after an unknown operator or a length that depends on the data.
  std::unordered_map<std::string, Port> ports;
  std::unordered_set<std::string> varying;  ///< The tensors that are not known before the run.
  /// Shapes of tensors, which become initializers so that no tensor crosses a cut only to be measured.
  std::map<std::string, std::vector<std::int64_t>> folded;
  std::vector<Warning> missing;
  bool decoder = false;
};

/// Throws BadInput for a config.json, and for whatever `import_model` refuses.
[[nodiscard]] StaticModel make_static(const ModelSource& source, const ImportOptions& options);

/// Its inputs, and what its subgraphs read.
[[nodiscard]] std::vector<std::string> reads_of(const file::Node& node);

}  // namespace hexfit
