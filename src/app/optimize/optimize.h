// From a request to a quicker model that has been checked.
#pragma once

#include "app/optimize/optimizer.h"
#include "app/optimize/quantize.h"
#include "qualcomm/compiler/compile.h"
#include "rewrite/compare/compare.h"

namespace hexfit {

struct OptimizeOptions {
  RewriteChoice choice;
  std::optional<CompileOptions> compile;
  std::optional<QuantizerOptions> calibration;
  std::function<rewrite::GivenInputs(const Model& original)> inputs;  ///< Unset for random ones.
  /// Keeps each weight as the original has it, and leaves what rearranges it to the runtime.
  bool keep_weights = false;
};

/// Qualcomm's compiler on the original, and on the form that is kept.
struct Confirmation {
  Compiled before;
  Compiled after;
  int forms = 0;  ///< How many others than the original it was given.
};

struct Optimized {
  file::Document document;
  std::optional<Answer> before;  ///< Nothing if the original cannot be planned.
  Deployment deployment_before;
  Answer after;
  std::vector<rewrite::Applied> applied;
  std::vector<rewrite::Skipped> skipped;
  std::vector<rewrite::IoChange> io_changes;
  rewrite::Comparison comparison;
  std::optional<Confirmation> vendor;
  std::optional<IoOffer> io_offer;
  std::optional<Calibrated> quantization;  ///< With it, `document` and `after` are of the QDQ model.
  std::vector<std::string> notes;

  /// Whether more of the result stays on the NPU than of the original, so that their times cover different work.
  [[nodiscard]] bool is_repaired() const;
};

[[nodiscard]] Optimized optimize(const Request& request, const OptimizeOptions& options);

}  // namespace hexfit
