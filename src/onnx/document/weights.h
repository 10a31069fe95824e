// Where the values of a document's tensors lie: in the model's own file, in files beside it, or in a `Constant` that
// an edit added. The protobuf holds only references to them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/output_files.h"
#include "ir/graph.h"
#include "onnx/document/data_file.h"

namespace onnx {
class ModelProto;
class TensorProto;
}  // namespace onnx

namespace hexfit::file {

class Weights {
 public:
  /// Protects each external file that `proto` names, and opens none. Throws BadInput for one outside `folder`.
  Weights(onnx::ModelProto& proto, FileBytes source, const std::optional<std::string>& folder);

  /// Makes `tensor` stand for `values`.
  void add(onnx::TensorProto& tensor, ConstantPtr values);
  [[nodiscard]] ConstantPtr constant(const onnx::TensorProto& tensor, const Dims& shape, DType type) const;

  /// These three are `Document`'s.
  [[nodiscard]] bool refers_to(const std::string& location) const { return external_.contains(location); }
  [[nodiscard]] std::vector<std::string> absent_files() const;
  [[nodiscard]] std::vector<OutputFile> files(onnx::ModelProto proto, const std::string& name,
                                              std::optional<DataFile> shared) const;

 private:
  struct ExternalFile {
    std::string path;
    std::optional<LazyBytes> bytes;  ///< Nothing if there is no such file.
  };

  /// Null unless the tensor's values are in such a file.
  [[nodiscard]] const ExternalFile* file_of(const onnx::TensorProto& tensor) const;
  /// The bytes that the tensor refers to. Nothing if it holds them itself, or if their file is absent or too short.
  [[nodiscard]] std::optional<LazyBytes> bytes_of(const onnx::TensorProto& tensor) const;

  FileBytes source_;
  std::map<std::string, ExternalFile> external_;  ///< By location.
  std::map<std::string, ConstantPtr> added_;      ///< By name.
};

}  // namespace hexfit::file
