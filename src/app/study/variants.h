// Answers one model under many sets of options, in parallel.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "app/answer/answer.h"

namespace hexfit {

struct VariantFailure {
  std::string message;  ///< Empty if the variant was answered.
  std::exception_ptr error;
};

/// Calls `take(i, answer)` for each variant that can be planned, from any thread, so that only what it keeps stays in
/// memory. Variants that import alike share the import. A terminal gets a progress line. Throws BadInput at once if
/// some variant's options make no sense.
std::vector<VariantFailure> answer_variants(const ModelSource& model, const std::vector<Settings>& variants,
                                            const std::function<void(std::size_t, const Answer&)>& take);

/// The figures that comparisons judge: the forecast's, or our plan's if the request says so.
struct Judged {
  double ms = 0;
  std::int64_t traffic = 0;
  std::int64_t spilled = 0;  ///< Spill and fill.
};
[[nodiscard]] Judged judged(const Answer& answer);
[[nodiscard]] Judged judged(const Plan& plan, const Estimate& estimate);

}  // namespace hexfit
