// What a call does with a decoder's KV cache: it gives back all of it, or only its new rows.
#pragma once

#include <cstdint>

#include "app/answer/answer.h"

namespace hexfit {

/// Whether the caller must append to the caches, be it by the file's own form or by --kv-cache append.
[[nodiscard]] bool gives_only_new_rows(const Answer& answer);

/// The bytes of old rows that the caches' outputs hold again.
[[nodiscard]] std::int64_t rewritten_cache_bytes(const Answer& answer);

/// Of the keys and values that a call takes and does not extend, such as an encoder's for cross-attention.
[[nodiscard]] std::int64_t fixed_cache_bytes(const Model& model);

/// Whether a decoder has an output that is named as logits are, or is as wide as a table that it looks up is long. The
/// first part of a split decoder has none.
[[nodiscard]] bool gives_logits(const Model& model);

}  // namespace hexfit
