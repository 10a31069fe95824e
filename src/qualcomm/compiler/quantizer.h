// Runs ONNX Runtime's quantiser, if the user has installed it, through python/hexfit/quantize_model.py.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "ir/model.h"
#include "onnx/document/document.h"
#include "qualcomm/compiler/script.h"

namespace hexfit {

/// An output below this is damaged. It is a cosine of about 0.98.
inline constexpr double kLeastSqnrDb = 14;
/// The same for an output of integers, as the share of them that must be equal.
inline constexpr double kLeastAgreement = 0.9;

struct QuantizerOptions {
  std::string samples;  ///< The path of an .npz file.
  std::string python;   ///< As for `run_script`.
  double seconds = 0;
};

struct QuantizerJob {
  ModelSource original;  ///< Takes the samples, and gives the outputs that the result is held to.
  ModelSource model;     ///< Is quantised.
  Json io_changes;       ///< From the first to the second.
  int bits = 8;          ///< Of activations.
  std::map<std::string, int> tensor_bits;
  std::vector<std::string> float_nodes;
};

struct OutputAccuracy {
  std::string name;
  double cosine = 0;
  double sqnr_db = 0;
  std::optional<double> agreement;  ///< Of integers.
  bool sound = true;
};

struct LossyLayer {
  std::string node;
  std::string op_type;       ///< Or "input".
  double input_sqnr_db = 0;  ///< Of its worst operand.
  double sqnr_db = 0;
};

struct Accuracy {
  int samples = 0;  ///< The distinct ones.
  int held_back = 0;
  std::vector<OutputAccuracy> outputs;
  std::vector<LossyLayer> layers;  ///< Where the error enters, worst first. Empty if every output is sound.
};

struct QuantizedModel {
  file::Document document;
  Accuracy accuracy;
};

class OrtQuantizer {
 public:
  /// Throws BadInput unless there is a Python with the quantiser, and the samples suit the original's `inputs`.
  OrtQuantizer(QuantizerOptions options, std::vector<Port> inputs);

  /// Throws Unmet if the quantiser fails. The document outlives this.
  [[nodiscard]] QuantizedModel quantize(const QuantizerJob& job) const;

 private:
  /// The script's result, which is no error.
  [[nodiscard]] std::string run(Json job) const;

  QuantizerOptions options_;
  std::vector<Port> inputs_;
  ScratchFolder scratch_;
  std::string samples_;  ///< Where the child finds them.
};

}  // namespace hexfit
