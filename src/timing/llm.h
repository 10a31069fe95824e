// A decoder's time for one call, as the figures that people quote.
#pragma once

#include <cstdint>

#include "ir/model.h"

namespace hexfit {

struct LlmFigures {
  double tokens_per_s = 0;    ///< Generated, with a chunk of 1; otherwise prompt tokens read.
  double ttft_ms = 0;         ///< The time to the first token, for a prompt of up to one chunk.
  double ttft_full_ms = 0;    ///< The same for a prompt that fills the context.
  std::int64_t kv_bytes = 0;  ///< The caches, holding the whole context.
};

/// `model` is a decoder with its precision chosen, and one call of it takes `call_ms`. If it `appends`, its
/// caches' outputs hold only the new rows.
[[nodiscard]] LlmFigures llm_figures(const Model& model, double call_ms, bool appends);

}  // namespace hexfit
