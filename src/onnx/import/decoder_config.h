// A Llama-style decoder from its Hugging Face config.json alone.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/import/import.h"

namespace hexfit {

/// What decides the sizes and the work of a decoder.
struct DecoderConfig {
  std::int64_t vocabulary = 0;
  std::int64_t hidden = 0;
  std::int64_t intermediate = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t head_size = 0;
  std::int64_t rotated = 0;  ///< Channels of a head.
  std::int64_t longest_context = 0;
  std::vector<std::int64_t> windows;  ///< For each layer: how many keys a query sees; 0 for all.
  std::int64_t experts = 0;
  std::int64_t experts_per_token = 0;
  std::string_view activation;  ///< A scalar function.
  double score_cap = 0;
  double logit_cap = 0;
  bool tied_embedding = false;
  bool scaled_embedding = false;
  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
  bool head_norms = false;        ///< On queries and keys.
  bool sandwich_norms = false;    ///< After attention and the MLP, as well as before.
  bool joined_names = false;      ///< Exports have one qkv_proj and one gate_up_proj.
  bool has_other_towers = false;  ///< It is the `text_config` of a larger model.
};

/// Whether a file's bytes start as a JSON object does, in UTF-8 or UTF-16.
[[nodiscard]] bool looks_like_config(std::string_view bytes);
/// Throws BadInput for another architecture, naming it, and for sizes that make no sense.
[[nodiscard]] DecoderConfig parse_decoder_config(const std::string& text);
/// The graph that an ONNX export would have, in float16, with every weight absent.
[[nodiscard]] Model build_decoder(const DecoderConfig& config, const ImportOptions& options);

}  // namespace hexfit
