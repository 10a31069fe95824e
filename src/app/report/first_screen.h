// An answer for a newcomer: will it run, how fast, why, and what next.
#pragma once

#include <string>

#include "app/answer/answer.h"

namespace hexfit {

[[nodiscard]] std::string first_screen(const Answer& answer);

/// "unet.onnx, 1x3x512x512, float32 run as fp16, on Snapdragon 8 Gen 3 (SM8650)", with a newline.
[[nodiscard]] std::string headline(const Answer& answer);

}  // namespace hexfit
