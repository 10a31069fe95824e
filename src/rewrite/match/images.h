// Which of a model's inputs and outputs are images, with their channels before their rows.
#pragma once

#include "rewrite/network/network.h"

namespace hexfit::rewrite {

/// Whether steps that keep its layout join an input or an output to a convolution or another operator on images.
[[nodiscard]] bool is_image(Value port);
/// The same, where those steps may also turn it.
[[nodiscard]] bool is_image_in_any_layout(Value port);

}  // namespace hexfit::rewrite
