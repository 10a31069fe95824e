// What `plan`, `advise` and `compare` show.
#pragma once

#include <string>
#include <vector>

#include "app/answer/answer.h"
#include "app/study/advice.h"
#include "base/json.h"
#include "qualcomm/compiler/compile.h"

namespace hexfit {

[[nodiscard]] std::string first_screen(const Answer& answer);

/// "unet.onnx, 1x3x512x512, float32 run as fp16, on Snapdragon 8 Gen 3 (SM8650)", with a newline.
[[nodiscard]] std::string headline(const Answer& answer);

/// The trials of `advise`, as text and as JSON.
[[nodiscard]] std::string advice_text(const Answer& now, const std::vector<Trial>& trials);
[[nodiscard]] Json advice_json(const Answer& now, const std::vector<Trial>& trials);

/// Qualcomm's compiler's own figures beside ours.
[[nodiscard]] std::string comparison_text(const Answer& answer, const Compiled& vendor);
[[nodiscard]] Json comparison_json(const Answer& answer, const Compiled& vendor);
/// The member `vendor` of that.
[[nodiscard]] Json vendor_json(const Answer& answer, const Compiled& vendor);

}  // namespace hexfit
