// An ONNX file with its dimensions bound, and the graphs that can be written from it.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "onnx/document/document.h"
#include "onnx/import/import.h"

namespace hexfit {

struct StaticModel {
  file::Document document;                  ///< With an initializer for each of `folded`.
  std::unique_ptr<const file::Model> file;  ///< The contents before that.
  file::Part whole;                         ///< Points into `file`.
  /// The tensors whose shapes are certain: not those after an unknown operator or a length that depends on the data.
  std::unordered_map<std::string, Port> ports;
  std::unordered_map<std::string, std::int64_t> dimensions;  ///< The values of the inputs' named dimensions.
  std::unordered_set<std::string> varying;                   ///< The tensors that are not known before the run.
  std::unordered_map<std::string, ConstantPtr>
      constants;  ///< The values of the nodes' other results, if they are read.
  /// Shapes of tensors, which become initializers so that no tensor crosses a cut only to be measured.
  std::unordered_set<std::string> folded;
  std::unordered_set<std::string> misdeclared;  ///< Declared as floats where they are not, or the other way round.
  std::vector<Warning> missing;
  bool decoder = false;
};

/// `source` has its document. Throws BadInput for whatever `import_source` refuses.
[[nodiscard]] StaticModel make_static(const ModelSource& source, const ImportOptions& options);

/// A part, with its shapes bound, as a graph of this name.
[[nodiscard]] file::Document part_document(const StaticModel& model, const std::string& name, const file::Part& part);

}  // namespace hexfit
