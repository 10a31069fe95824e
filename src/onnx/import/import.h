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

struct ModelSource {
  std::string path;                          ///< With `bytes`, only a name.
  std::shared_ptr<const std::string> bytes;  ///< A serialised ONNX model, or null to read `path`.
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
};

/// An ONNX file, or the config.json of a Llama-style decoder. Weights are not read.
[[nodiscard]] Model import_model(const std::string& path, const ImportOptions& options);

/// A serialised ONNX model; its weights keep `bytes` alive.
[[nodiscard]] Model import_bytes(const std::shared_ptr<const std::string>& bytes, const std::string& name,
                                 const ImportOptions& options);

}  // namespace hexfit
