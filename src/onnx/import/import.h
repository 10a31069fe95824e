// From a file to a graph with every shape known.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/model.h"

namespace hexfit {

namespace file {
class Document;
}

struct ModelSource {
  std::string path;                                ///< With `bytes` or `document`, only a name.
  std::shared_ptr<const std::string> bytes;        ///< A serialised ONNX model, or null to read `path`.
  std::shared_ptr<const file::Document> document;  ///< If it is set, it is imported and nothing is read.
};

struct ImportOptions {
  using Named = std::vector<std::pair<std::string, std::int64_t>>;  ///< Of a repeated name, the last wins.
  Named dims;                                                       ///< "height" or "input[1]".
  std::vector<std::pair<std::string, Dims>> shapes;
  Named assumed;  ///< Lengths that depend on the data.
  std::vector<std::string> from;
  std::vector<std::string> to;
  std::optional<std::int64_t> context;
  std::optional<std::int64_t> chunk;
  std::string encodings;  ///< The path of an AIMET encodings file.

  bool spare_assumptions = false;  ///< One that nothing needs is no error, as a rewrite may have settled it.
  /// For comparing results, not for planning. A fused attention's cache holds what ONNX Runtime leaves there, also in
  /// the rows that are not in use, and an index of MaxUnpool may point into any plane.
  bool exact = false;
};

/// A document, an ONNX file, or the config.json of a Llama-style decoder. Weights are not read.
[[nodiscard]] Model import_source(const ModelSource& source, const ImportOptions& options);

/// `path` itself, or for a folder the one ONNX file in or just below it; without any, its config.json. Throws BadInput
/// for a folder with several, which it lists, or with none.
[[nodiscard]] std::string model_in(const std::string& path);

/// The source with its `document`, so that it is parsed only once. Throws BadInput unless it is an ONNX model.
[[nodiscard]] ModelSource with_document(ModelSource source);

/// Protects the file and its external weights from the call's writes now, whether or not it is imported later.
void protect_model(const std::string& path, const std::string& role = "the input");

}  // namespace hexfit
