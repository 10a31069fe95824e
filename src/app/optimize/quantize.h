// The last step of `optimize --calibration`: what the quantiser is asked, and what is said of its result.
#pragma once

#include "app/optimize/optimizer.h"
#include "qualcomm/compiler/quantizer.h"

namespace hexfit {

struct Calibrated {
  Precision precision = Precision::kW8A8;
  Accuracy accuracy;
  bool has_wide_join = false;  ///< At 8 bits, a join of probabilities and large values was held at 16.

  /// That outputs are damaged, and where; or none.
  [[nodiscard]] std::vector<Warning> warnings() const;
};

/// Throws BadInput unless the model is float and has its weights, and the quantiser can give the precision asked for.
void require_quantizable(const Request& request);

/// `form` is the request about the float form to be quantised, and `model` its import.
[[nodiscard]] QuantizerJob quantizer_job(Optimizer& optimizer, const Request& form, const Model& model,
                                         const std::vector<rewrite::IoChange>& io_changes);

/// The request without its what-if, for a file that is to be taken as it is.
[[nodiscard]] Request as_it_is(Request request);

/// As the JSON of `optimize` lists it.
[[nodiscard]] Json io_change_json(const rewrite::IoChange& change);

}  // namespace hexfit
