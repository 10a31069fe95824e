#include "onnx/import/decoder_config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"

namespace hexfit {
namespace {

using JsonValue = nlohmann::json;

constexpr std::int64_t kMaxLayers = 1024;
constexpr std::int64_t kMaxSize = std::int64_t{1} << 24;

/// What an architecture has without its config saying so.
struct Family {
  std::string_view model_type;
  std::string_view architecture;
  bool gemma = false;  ///< Scaled embedding, and GELU.
  bool qkv_bias = false;
  bool head_norms = false;
  bool sandwich_norms = false;
  bool joined_names = false;
  bool experts = false;
  std::string_view defaults;  ///< Those of transformers 5.27, where they differ from Llama's.
};

constexpr std::string_view kLlamaDefaults = R"({"vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008,
    "num_hidden_layers": 32, "num_attention_heads": 32, "max_position_embeddings": 2048})";

constexpr std::array kFamilies = {
    Family{.model_type = "llama", .architecture = "LlamaForCausalLM", .defaults = "{}"},
    Family{.model_type = "qwen2",
           .architecture = "Qwen2ForCausalLM",
           .qkv_bias = true,
           .defaults = R"({"vocab_size": 151936, "intermediate_size": 22016, "num_key_value_heads": 32,
               "max_position_embeddings": 32768, "sliding_window": 4096, "max_window_layers": 28})"},
    Family{.model_type = "qwen3",
           .architecture = "Qwen3ForCausalLM",
           .head_norms = true,
           .defaults = R"({"vocab_size": 151936, "intermediate_size": 22016, "num_key_value_heads": 32, "head_dim": 128,
               "max_position_embeddings": 32768, "sliding_window": 4096, "max_window_layers": 28})"},
    Family{.model_type = "mistral",
           .architecture = "MistralForCausalLM",
           .defaults = R"({"intermediate_size": 14336, "num_key_value_heads": 8, "max_position_embeddings": 131072,
               "sliding_window": 4096})"},
    Family{.model_type = "mixtral",
           .architecture = "MixtralForCausalLM",
           .experts = true,
           .defaults = R"({"intermediate_size": 14336, "num_key_value_heads": 8, "max_position_embeddings": 131072})"},
    Family{.model_type = "phi3",
           .architecture = "Phi3ForCausalLM",
           .joined_names = true,
           .defaults = R"({"vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192,
               "max_position_embeddings": 4096})"},
    Family{.model_type = "gemma",
           .architecture = "GemmaForCausalLM",
           .gemma = true,
           .defaults = R"({"vocab_size": 256000, "hidden_size": 3072, "intermediate_size": 24576,
               "num_hidden_layers": 28, "num_attention_heads": 16, "num_key_value_heads": 16, "head_dim": 256,
               "max_position_embeddings": 8192})"},
    Family{.model_type = "gemma2",
           .architecture = "Gemma2ForCausalLM",
           .gemma = true,
           .sandwich_norms = true,
           .defaults = R"({"vocab_size": 256000, "hidden_size": 2304, "intermediate_size": 9216,
               "num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256,
               "max_position_embeddings": 8192, "sliding_window": 4096, "sliding_window_pattern": 2,
               "attn_logit_softcapping": 50, "final_logit_softcapping": 30})"},
    Family{.model_type = "gemma3_text",
           .architecture = "Gemma3ForCausalLM",
           .gemma = true,
           .head_norms = true,
           .sandwich_norms = true,
           .defaults = R"({"vocab_size": 262208, "hidden_size": 2304, "intermediate_size": 9216,
               "num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256,
               "max_position_embeddings": 131072, "sliding_window": 4096, "sliding_window_pattern": 6})"},
};

/// The entries of an object that has its defaults. A null turns a feature off, or has its value derived.
class Fields {
 public:
  explicit Fields(const JsonValue& json) : json_(json) {}

  [[nodiscard]] const JsonValue* find(const char* key) const {
    const auto entry = json_.find(key);
    return entry == json_.end() || entry->is_null() ? nullptr : &*entry;
  }

  [[nodiscard]] std::int64_t size(const char* key, std::optional<std::int64_t> otherwise = std::nullopt,
                                  std::int64_t most = kMaxSize) const {
    const JsonValue* value = find(key);
    if (value == nullptr && otherwise) return *otherwise;
    if (value == nullptr)
      throw BadInput(fmt::format("\"{}\" is null", key), "give it a number, or leave it out for its default");
    const double number = value->is_number() ? value->get<double>() : 0;
    if (number < 1 || number > static_cast<double>(most) ||
        number != static_cast<double>(static_cast<std::int64_t>(number))) {
      throw BadInput(fmt::format("\"{}\" must be a whole number from 1 to {}", key, most));
    }
    return static_cast<std::int64_t>(number);
  }

  [[nodiscard]] double real(const char* key, double otherwise) const {
    const JsonValue* value = find(key);
    if (value != nullptr && !value->is_number()) throw BadInput(fmt::format("\"{}\" must be a number", key));
    return value != nullptr ? value->get<double>() : otherwise;
  }

  [[nodiscard]] bool flag(const char* key, bool otherwise) const {
    const JsonValue* value = find(key);
    if (value != nullptr && !value->is_boolean()) throw BadInput(fmt::format("\"{}\" must be true or false", key));
    return value != nullptr ? value->get<bool>() : otherwise;
  }

  /// A string, or the first of a list of them; else empty.
  [[nodiscard]] std::string text(const char* key) const {
    const JsonValue* value = find(key);
    if (value != nullptr && value->is_array() && !value->empty()) value = &value->front();
    return value != nullptr && value->is_string() ? value->get<std::string>() : "";
  }

 private:
  const JsonValue& json_;
};

const Family& family_of(const Fields& fields) {
  const std::string type = fields.text("model_type");
  const std::string architecture = fields.text("architectures");
  for (const Family& family : kFamilies) {
    const bool generates = architecture.empty() || architecture.ends_with("ForCausalLM");
    if (type.empty() ? architecture == family.architecture : type == family.model_type && generates) return family;
  }
  const auto known = mapped(kFamilies, &Family::model_type);
  const std::string fix = fmt::format("export the model to ONNX; a config.json works for {}", fmt::join(known, ", "));
  if (type.empty() && architecture.empty()) {
    throw BadInput("it has no \"model_type\", so it is not a Hugging Face config.json", fix);
  }
  const std::string both =
      type.empty() || architecture.empty() ? type + architecture : fmt::format("{} ({})", type, architecture);
  throw BadInput(fmt::format("the architecture {} is not a Llama-style decoder that hexfit knows", printable(both)),
                 fix);
}

std::vector<std::int64_t> layer_windows(const Fields& fields, const Family& family) {
  const bool is_qwen = family.model_type.starts_with("qwen");
  const bool slides = (!is_qwen || fields.flag("use_sliding_window", false)) && fields.real("sliding_window", 0) > 0;
  std::vector<std::int64_t> windows(fields.size("num_hidden_layers", std::nullopt, kMaxLayers),
                                    slides ? fields.size("sliding_window") : 0);
  const JsonValue* types = fields.find("layer_types");
  const std::int64_t every = fields.size("sliding_window_pattern", 0);
  for (std::size_t layer = 0; layer < windows.size(); ++layer) {
    bool global = every > 0 && (layer + 1) % every == 0;
    if (is_qwen) global = static_cast<double>(layer) < fields.real("max_window_layers", 0);
    if (types != nullptr && types->is_array() && layer < types->size()) global = (*types)[layer] != "sliding_attention";
    if (global) windows[layer] = 0;
  }
  return windows;
}

std::string_view activation_of(const Fields& fields, const Family& family) {
  const std::string name = fields.text("hidden_act");
  if (family.gemma || name.starts_with("gelu")) return "GeluTanh";
  return name == "relu" ? "Relu" : "Silu";
}

void read_heads(const Fields& fields, DecoderConfig& config) {
  config.heads = fields.size("num_attention_heads");
  config.kv_heads = fields.size("num_key_value_heads", config.heads);
  config.head_size = fields.size("head_dim", config.hidden / config.heads);
  if (config.heads % config.kv_heads != 0) {
    throw BadInput(fmt::format("num_attention_heads ({}) is no multiple of num_key_value_heads ({})", config.heads,
                               config.kv_heads),
                   "set num_key_value_heads; if it is left out, it has the default of transformers");
  }
  const JsonValue* rope = fields.find("rope_parameters");
  const double share =
      fields.real("partial_rotary_factor", rope != nullptr ? Fields(*rope).real("partial_rotary_factor", 1) : 1);
  config.rotated =
      static_cast<std::int64_t>(static_cast<double>(config.head_size) * std::clamp(share, 0.0, 1.0)) / 2 * 2;
  if (config.rotated == 0) {
    throw BadInput(fmt::format("its heads of {} channels leave none to rotate", config.head_size),
                   "check hidden_size, num_attention_heads, head_dim and partial_rotary_factor");
  }
}

/// The language model of a config that has other towers too. It need not name its own type.
std::optional<JsonValue> nested_text_model(JsonValue& json) {
  const Fields outer(json);
  const JsonValue* given = outer.find("text_config");
  const bool is_gemma = outer.text("model_type") == "gemma3";
  if (given != nullptr ? !given->is_object() : !is_gemma) return std::nullopt;
  const JsonValue* tied = outer.find("tie_word_embeddings");
  const std::optional<bool> ties =
      tied != nullptr ? std::optional(outer.flag("tie_word_embeddings", false)) : std::nullopt;
  const bool is_llava = outer.text("model_type").starts_with("llava");
  JsonValue text = given != nullptr ? std::move(json["text_config"]) : JsonValue::object();
  if (is_gemma || is_llava) text.emplace("model_type", is_gemma ? "gemma3_text" : "llama");
  if (ties) text.emplace("tie_word_embeddings", *ties);
  if (text.contains("model_type")) text.erase("architectures");
  return text;
}

}  // namespace

bool looks_like_config(std::string_view bytes) {
  // An ONNX file starts with a field's tag, and none of its tags is a brace.
  const std::size_t first =
      bytes.substr(0, 4096).find_first_not_of(std::string_view(" \t\r\n\0\xEF\xBB\xBF\xFE\xFF", 10));
  return first != std::string_view::npos && bytes[first] == '{';
}

DecoderConfig parse_decoder_config(const std::string& text) {
  JsonValue json;
  try {
    json = JsonValue::parse(text);
  } catch (const JsonValue::exception& error) {
    throw BadInput(fmt::format("it is not valid JSON: {}", json_error_text(error.what())));
  }
  DecoderConfig config;
  if (std::optional<JsonValue> nested = nested_text_model(json)) {
    json = std::move(*nested);
    config.has_other_towers = true;
  }
  const Fields fields(json);
  const Family& family = family_of(fields);
  for (const std::string_view defaults : {family.defaults, kLlamaDefaults}) {
    const JsonValue values = JsonValue::parse(defaults);
    for (const auto& [key, value] : values.items()) json.emplace(key, value);
  }
  config.vocabulary = fields.size("vocab_size");
  config.hidden = fields.size("hidden_size");
  config.intermediate = fields.size("intermediate_size");
  read_heads(fields, config);
  config.longest_context = fields.size("max_position_embeddings", kMaxElements, kMaxElements);
  config.windows = layer_windows(fields, family);
  if (family.experts) {
    config.experts = fields.size("num_local_experts", 8);
    config.experts_per_token =
        fields.size("num_experts_per_tok", std::min<std::int64_t>(2, config.experts), config.experts);
  }
  config.activation = activation_of(fields, family);
  config.score_cap = fields.real("attn_logit_softcapping", 0);
  config.logit_cap = fields.real("final_logit_softcapping", 0);
  config.tied_embedding = fields.flag("tie_word_embeddings", family.gemma);
  config.scaled_embedding = family.gemma;
  config.output_bias = !family.qkv_bias && fields.flag("attention_bias", false);
  config.qkv_bias = family.qkv_bias || config.output_bias;
  config.mlp_bias = fields.flag("mlp_bias", false);
  config.head_norms = family.head_norms;
  config.sandwich_norms = family.sandwich_norms;
  config.joined_names = family.joined_names;
  return config;
}

}  // namespace hexfit
