// What `plan`, `advise` and `compare` show.
#pragma once

#include <string>
#include <vector>

#include "app/answer/answer.h"
#include "app/optimize/rewrite_advice.h"
#include "app/report/next_step.h"
#include "base/json.h"
#include "qualcomm/compiler/compile.h"

namespace hexfit {

struct ScreenOptions {
  bool verbose = false;  ///< Adds hexfit's own plan, and every note.
  std::optional<NextStep> next;
};
[[nodiscard]] std::string first_screen(const Answer& answer, const ScreenOptions& options = {});
/// The part of it that `verbose` adds.
[[nodiscard]] std::string own_plan_lines(const Answer& answer);

/// "unet.onnx, 1x3x512x512, float32 run as fp16, on Snapdragon 8 Gen 3 (SM8650)", with a newline.
[[nodiscard]] std::string headline(const Answer& answer);

/// All that `advise` found.
struct Advice {
  std::vector<Trial> trials;
  std::vector<RewriteAdvice> rewrites;
  std::optional<double> most_ms;
  std::optional<LeastChange> least;
};
[[nodiscard]] std::string advice_text(const Answer& now, const Advice& advice);
[[nodiscard]] Json advice_json(const Answer& now, const Advice& advice);

/// Qualcomm's compiler's own figures beside ours. `alike` is our forecast for the chip that its estimate is for.
[[nodiscard]] std::string comparison_text(const Answer& answer, const Compiled& vendor,
                                          const std::optional<Latency>& alike);
[[nodiscard]] Json comparison_json(const Answer& answer, const Compiled& vendor, const std::optional<Latency>& alike);
/// The member `vendor` of that.
[[nodiscard]] Json vendor_json(const Answer& answer, const Compiled& vendor);

}  // namespace hexfit
