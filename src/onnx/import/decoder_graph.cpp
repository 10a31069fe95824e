// The graph of a decoder that a config.json describes, with the names that PyTorch's ONNX export gives.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "onnx/import/decoder_config.h"

#include "base/ranges.h"
#include "onnx/import/transformer_parts.h"

namespace hexfit {
namespace {

constexpr std::string_view kFromConfig =
    "Built from the config alone, as a float16 export with logits for every token would be.";

constexpr DType kReal = DType::kFloat16;
constexpr std::int64_t kDefaultContext = 1024;
constexpr double kEpsilon = 1e-6;

/// A new one for each weight, since absent weights are the same if their constants are.
ConstantPtr no_values() { return absent_constant("a config.json holds no weights"); }

struct Lengths {
  std::int64_t batch = 1;
  std::int64_t tokens = 1;
  std::int64_t context = 0;
};

/// `--context` and `--chunk`, or the dimensions that an export would name.
Lengths lengths_of(const DecoderConfig& config, const ImportOptions& options, std::vector<std::string>& notes) {
  if (!options.shapes.empty() || !options.from.empty() || !options.to.empty() || !options.encodings.empty() ||
      !options.assumed.empty()) {
    throw BadInput("--shape, --from, --to, --assume and --encodings need an ONNX file, not a config.json",
                   "use --context, --chunk and --precision, or export the model");
  }
  Lengths lengths;
  std::optional<std::int64_t> past;
  std::optional<std::int64_t> context;
  for (const auto& [name, value] : options.dims) {
    if (name == "batch_size")
      lengths.batch = value;
    else if (name == "sequence_length")
      lengths.tokens = value;
    else if (name == "past_sequence_length")
      past = checked_elements({value});
    else if (name == "total_sequence_length")
      context = value;
    else
      throw BadInput(fmt::format("a config.json has no dimension called \"{}\"", printable(name)),
                     "use --context N, --chunk N and --dim batch_size=N");
  }
  lengths.tokens = checked_elements({options.chunk.value_or(lengths.tokens)});
  if (options.context) context = options.context;
  if (!context && past) context = *past + lengths.tokens;
  lengths.context = context.value_or(std::max(lengths.tokens, std::min(kDefaultContext, config.longest_context)));
  if (!context) notes.push_back(fmt::format("The context is {} tokens; --context changes it.", lengths.context));
  if (lengths.batch < 1 || lengths.tokens < 1 || lengths.context < lengths.tokens ||
      (past && *past != lengths.context - lengths.tokens)) {
    throw BadInput(fmt::format("a batch of {} with {} tokens a call does not suit a context of {}", lengths.batch,
                               lengths.tokens, lengths.context),
                   "--context counts the past tokens and the chunk together, and all are at least 1");
  }
  if (lengths.context > config.longest_context) {
    notes.push_back(fmt::format("The context is longer than the model's own limit of {}.", config.longest_context));
  }
  return lengths;
}

class DecoderBuilder {
 public:
  DecoderBuilder(const DecoderConfig& config, const Lengths& lengths, Model& model)
      : config_(config), lengths_(lengths), model_(model), builder_(model.graph) {}

  void build() {
    const TensorId ids = input("input_ids", {lengths_.batch, lengths_.tokens}, DType::kInt64);
    prepare_mask(input("attention_mask", {lengths_.batch, lengths_.context}, DType::kInt64));
    prepare_angles(input("position_ids", {lengths_.batch, lengths_.tokens}, DType::kInt64));
    const TensorId table = weight("/model/embed_tokens", "weight", {config_.vocabulary, config_.hidden});
    TensorId x = node("/model/embed_tokens", "Gather", {table, ids}, [&] { return gather_rows(builder_, table, ids); });
    if (config_.scaled_embedding)
      x = call("/model", "Mul", {x, number(std::sqrt(static_cast<double>(config_.hidden)))});
    for (int layer = 0; layer < std::ssize(config_.windows); ++layer) x = block(layer, x);
    x = norm("/model/norm", x);
    x = config_.tied_embedding ? node("/lm_head", "MatMul", {x, table},
                                      [&] { return builder_.matmul(x, builder_.transpose(table, {1, 0})); })
                               : linear("/lm_head", x, config_.vocabulary, false);
    if (config_.logit_cap > 0) {
      x = call("", "Mul",
               {call("", "Tanh", {call("", "Div", {x, number(config_.logit_cap)})}), number(config_.logit_cap)});
    }
    output("logits", x);
    std::rotate(model_.outputs.begin(), model_.outputs.end() - 1, model_.outputs.end());
    std::rotate(model_.graph.outputs.begin(), model_.graph.outputs.end() - 1, model_.graph.outputs.end());
  }

 private:
  [[nodiscard]] Port port(TensorId id) const { return {builder_[id].name, builder_.type(id), builder_.shape(id)}; }
  TensorId number(double value) { return builder_.scalar(value, DType::kFloat32); }

  TensorId input(std::string name, const Dims& shape, DType type) {
    const TensorId id = builder_.input(std::move(name), shape, type);
    model_.inputs.push_back(port(id));
    return id;
  }

  void output(const std::string& name, TensorId id) {
    model_.graph[id].name = name;
    model_.graph.outputs.push_back({name, id});
    model_.outputs.push_back(port(id));
  }

  TensorId weight(const std::string& module, std::string_view part, const Dims& shape) {
    std::string name = fmt::format("{}.{}", module.substr(1), part);
    std::ranges::replace(name, '/', '.');
    model_.weight_bytes += packed_bytes(kReal, checked_elements(shape));
    return builder_.weight(std::move(name), shape, kReal, no_values());
  }

  /// Builds what one node of an export would compute, and lists that node.
  TensorId node(const std::string& module, std::string_view op_type, const std::vector<TensorId>& inputs,
                const std::function<TensorId()>& make) {
    std::string name = fmt::format("{}/{}", module, op_type);
    if (const int earlier = repeats_[name]++; earlier > 0) name += fmt::format("_{}", earlier);
    builder_.set_layer(name, name + "_output_0");
    const std::size_t first_new = model_.graph.size();
    const TensorId result = make();
    if (index(result) >= first_new) model_.graph[result].name = name + "_output_0";
    model_.source->push_back(
        {name, std::string(op_type), mapped(inputs, [&](TensorId id) { return port(id); }), {port(result)}});
    return result;
  }

  TensorId call(const std::string& module, std::string_view function, const std::vector<TensorId>& inputs) {
    return node(module, function, inputs, [&] { return builder_.call(function, inputs); });
  }

  TensorId activate(const std::string& module, TensorId x) {
    const std::string_view function = config_.activation;
    const std::string_view op_type = function == "Silu" ? "Sigmoid" : function == "Relu" ? "Relu" : "Gelu";
    return node(module + "/act_fn", op_type, {x}, [&] { return builder_.call(function, {x}); });
  }

  TensorId linear(const std::string& module, TensorId x, std::int64_t width, bool biased) {
    const TensorId matrix = weight(module, "weight", {builder_.shape(x).back(), width});
    const TensorId y = node(module, "MatMul", {x, matrix}, [&] { return builder_.matmul(x, matrix); });
    return biased ? call(module, "Add", {y, weight(module, "bias", {width})}) : y;
  }

  TensorId norm(const std::string& module, TensorId x) {
    const TensorId scale = weight(module, "weight", {builder_.shape(x).back()});
    return node(module, "RMSNormalization", {x, scale},
                [&] { return normalize_rows(builder_, "rms_norm", x, scale, kEpsilon); });
  }

  void prepare_mask(TensorId mask) {
    padding_ = node("/model", "Where", {mask}, [&] {
      const TensorId visible =
          builder_.cast(builder_.reshape(mask, {lengths_.batch, 1, 1, lengths_.context}), DType::kBool);
      return mask_bias(builder_, visible, lowest(kReal), kReal);
    });
  }

  void prepare_angles(TensorId positions) {
    const std::string module = "/model/rotary_emb";
    const TensorId frequencies = builder_.weight("inv_freq", {config_.rotated / 2}, kReal, no_values());
    const TensorId angles = node(module, "Mul", {frequencies}, [&] {
      return builder_.call("Mul", {builder_.reshape(positions, {lengths_.batch, lengths_.tokens, 1}), frequencies},
                           kReal);
    });
    cos_ = call(module, "Cos", {angles});
    sin_ = call(module, "Sin", {angles});
  }

  /// The queries, keys or values, by their letter.
  TensorId heads(const std::string& module, char letter, TensorId x, std::int64_t count) {
    const std::string projection = fmt::format("{}/{}{}_proj", module, config_.joined_names ? "qkv_proj/" : "", letter);
    TensorId y = linear(projection, x, checked_elements({count, config_.head_size}), config_.qkv_bias);
    y = node(module, "Reshape", {y},
             [&] { return builder_.reshape(y, {lengths_.batch, lengths_.tokens, count, config_.head_size}); });
    if (letter != 'v' && config_.head_norms) y = norm(fmt::format("{}/{}_norm", module, letter), y);
    y = node(module, "Transpose", {y}, [&] { return builder_.transpose(y, {0, 2, 1, 3}); });
    if (letter == 'v') return y;
    return node(module, "RotaryEmbedding", {y, cos_, sin_}, [&] { return rotate(builder_, y, cos_, sin_, false); });
  }

  /// A layer with a window keeps only the rows that the next token can see.
  [[nodiscard]] std::int64_t past_rows(int layer) const {
    const std::int64_t past = lengths_.context - lengths_.tokens;
    return config_.windows[layer] > 0 ? std::min(past, config_.windows[layer] - 1) : past;
  }

  TensorId cached(const std::string& module, int layer, std::string_view part, TensorId rows) {
    const TensorId past = input(fmt::format("past_key_values.{}.{}", layer, part),
                                {lengths_.batch, config_.kv_heads, past_rows(layer), config_.head_size}, kReal);
    const TensorId all = node(module, "Concat", {past, rows}, [&] { return builder_.concat({past, rows}, 2); });
    output(fmt::format("present.{}.{}", layer, part), all);
    return all;
  }

  TensorId attention(const std::string& module, int layer, TensorId x) {
    const TensorId q = heads(module, 'q', x, config_.heads);
    const TensorId k = cached(module, layer, "key", heads(module, 'k', x, config_.kv_heads));
    const TensorId v = cached(module, layer, "value", heads(module, 'v', x, config_.kv_heads));
    Attributes settings;
    settings.set_int("causal", 1).set_int("offset", past_rows(layer));
    if (config_.windows[layer] > 0) settings.set_int("window", config_.windows[layer]);
    if (config_.score_cap > 0) settings.set_real("softcap", config_.score_cap);
    const TensorId mixed = node(module, "Attention", {q, k, v, padding_}, [&] {
      const TensorId padding = builder_.slice(padding_, 3, lengths_.context - builder_.shape(k)[2], lengths_.context);
      return merge_heads(builder_, attend(builder_, settings, q, k, v, padding));
    });
    return linear(module + "/o_proj", mixed, config_.hidden, config_.output_bias);
  }

  TensorId mlp(const std::string& module, TensorId x) {
    const std::string both = config_.joined_names ? module + "/gate_up_proj" : module;
    const TensorId gate = activate(module, linear(both + "/gate_proj", x, config_.intermediate, config_.mlp_bias));
    const TensorId up = linear(both + "/up_proj", x, config_.intermediate, config_.mlp_bias);
    return linear(module + "/down_proj", call(module, "Mul", {gate, up}), config_.hidden, config_.mlp_bias);
  }

  TensorId mixture(const std::string& module, TensorId x) {
    const std::int64_t tokens = lengths_.batch * lengths_.tokens;
    const TensorId rows = node(module, "Reshape", {x}, [&] { return builder_.reshape(x, {tokens, config_.hidden}); });
    const TensorId logits = linear(module + "/gate", rows, config_.experts, false);
    const TensorId scores = node(module + "/gate", "Softmax", {logits}, [&] { return softmax_rows(builder_, logits); });
    const TensorId chosen = node(module + "/gate", "TopK", {scores},
                                 [&] { return choose_experts(builder_, scores, config_.experts_per_token); });
    const TensorId shares = routing_weights(builder_, scores, chosen, true);
    const auto project = [&](std::string_view name, TensorId from, std::int64_t width) {
      const std::string path = fmt::format("{}/experts/{}", module, name);
      const TensorId matrices = weight(path, "weight", {config_.experts, width, builder_.shape(from).back()});
      return node(path, "MatMul", {from, matrices}, [&] { return apply_experts(builder_, from, matrices, chosen); });
    };
    const TensorId token = builder_.reshape(x, {tokens, 1, config_.hidden});
    const TensorId gate = activate(module + "/experts", project("gate_proj", token, config_.intermediate));
    const TensorId gated = call(module + "/experts", "Mul", {gate, project("up_proj", token, config_.intermediate)});
    const TensorId results = project("down_proj", gated, config_.hidden);
    return node(module, "ReduceSum", {results},
                [&] { return mix_experts(builder_, results, shares, builder_.shape(x)); });
  }

  TensorId block(int layer, TensorId x) {
    const std::string module = fmt::format("/model/layers.{}", layer);
    const bool sandwich = config_.sandwich_norms;
    TensorId y = attention(module + "/self_attn", layer, norm(module + "/input_layernorm", x));
    x = call(module, "Add", {x, sandwich ? norm(module + "/post_attention_layernorm", y) : y});
    y = norm(module + (sandwich ? "/pre_feedforward_layernorm" : "/post_attention_layernorm"), x);
    y = config_.experts > 0 ? mixture(module + "/mlp", y) : mlp(module + "/mlp", y);
    return call(module, "Add", {x, sandwich ? norm(module + "/post_feedforward_layernorm", y) : y});
  }

  const DecoderConfig& config_;
  Lengths lengths_;
  Model& model_;
  Builder builder_;
  std::unordered_map<std::string, int> repeats_;
  TensorId padding_{};
  TensorId cos_{};
  TensorId sin_{};
};

std::int64_t count_macs(const Graph& graph) {
  double total = 0;
  for (const Tensor& tensor : graph.tensors) {
    if (tensor.op) total += static_cast<double>(tensor.op->work(tensor.op->whole()).macs());
  }
  if (total > 1e18) throw BadInput("the model's work is too large to count", "pass a smaller --chunk or --context");
  return static_cast<std::int64_t>(total);
}

}  // namespace

Model build_decoder(const DecoderConfig& config, const ImportOptions& options) {
  Model model;
  model.notes.emplace_back(kFromConfig);
  const Lengths lengths = lengths_of(config, options, model.notes);
  if (config.has_other_towers)
    model.notes.emplace_back("Only its text_config is planned: the vision tower, and any other, is left out.");
  if (std::ranges::any_of(config.windows, [&](std::int64_t window) {
        return window > 0 && window <= lengths.context - lengths.tokens;
      }))
    model.notes.emplace_back(
        "Layers with a sliding window cache only that window. An export that keeps every row needs more.");
  DecoderBuilder(config, lengths, model).build();
  model.nodes = std::ssize(*model.source);
  model.macs = count_macs(model.graph);
  model.context = lengths.context;
  model.chunk = lengths.tokens;
  return model;
}

}  // namespace hexfit
