#include "passes/precision.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <unordered_set>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "ir/ops/catalogue.h"
#include "ir/quantization.h"

namespace hexfit {
namespace {

constexpr std::array<std::string_view, 8> kNames = {"native", "keep", "relax", "fp16",
                                                    "bf16",   "w8a8", "w8a16", "w4a16"};

/// What a tensor is to the step that writes or reads it.
enum class TensorUse : std::uint8_t { kActivation, kStatistic, kMatrix, kBias, kParameter };

bool matches(const std::string& pattern, const std::string& layer) {
  return layer.find(pattern) != std::string::npos || fnmatch(pattern.c_str(), layer.c_str(), 0) == 0;
}

/// The part of a node's name, between slashes, that is most like `pattern`; or a whole name.
std::string suggestion(const std::string& pattern, const std::vector<std::string>& layers) {
  std::vector<std::string> candidates = layers;
  for (const std::string& layer : layers) {
    for (std::string_view rest = layer; !rest.empty();) {
      if (const std::string_view part = take_until(rest, '/'); !part.empty()) candidates.emplace_back(part);
    }
  }
  sort_unique(candidates);
  return nearest(pattern, candidates);
}

void note_exceptions(Model& model, const PrecisionOptions& options) {
  if (options.exceptions.empty()) return;
  std::vector<std::string> layers = mapped(*model.source, &SourceNode::name);
  for (const Tensor& tensor : model.graph.tensors) {
    if (tensor.role == Role::kComputed) layers.push_back(tensor.layer);
  }
  sort_unique(layers);
  for (const auto& [pattern, precision] : options.exceptions) {
    const auto count = std::ranges::count_if(layers, [&](const std::string& layer) { return matches(pattern, layer); });
    if (count == 0) {
      throw BadInput(fmt::format("--precision-for: no node's name matches \"{}\"", printable(pattern)),
                     fmt::format("did you mean \"{}\"? A pattern is part of a node's name, or a glob for all of it",
                                 printable(suggestion(pattern, layers))));
    }
    model.notes.push_back(
        fmt::format("{} for \"{}\" ({}).", name(precision), printable(pattern), count_of(count, "node")));
  }
}

DType activation_type(Precision what_if) { return what_if == Precision::kW8A8 ? DType::kUInt8 : DType::kUInt16; }

DType what_if_type(Precision precision, TensorUse use) {
  if (use == TensorUse::kActivation) return activation_type(precision);
  if (use == TensorUse::kMatrix) return precision == Precision::kW4A16 ? DType::kInt4 : DType::kInt8;
  return use == TensorUse::kParameter ? DType::kUInt16 : DType::kInt32;
}

/// How a tensor of real numbers is stored; nothing where it stays as the file has it.
std::optional<DType> stored_type(const Tensor& tensor, Precision precision, TensorUse use) {
  if (is_what_if(precision)) return what_if_type(precision, use);
  if (precision == Precision::kBf16) return DType::kBFloat16;
  if (precision == Precision::kKeep || precision == Precision::kRelax || use == TensorUse::kStatistic)
    return std::nullopt;
  const bool wide_float = !tensor.quantization && bits(tensor.stored) > 16;
  return precision == Precision::kFp16 || wide_float ? std::optional(DType::kFloat16) : std::nullopt;
}

void set_stored_type(Tensor& tensor, DType type) {
  // Scales that the file gives at this width are better than none.
  if (!is_float(type) && tensor.quantization && bits(tensor.stored) == bits(type)) return;
  tensor.stored = type;
  tensor.quantization = is_float(type) ? std::nullopt : std::optional(Quantization{.block = whole_block(tensor.shape)});
}

/// Sums of squares pass 65504 long before their operands do.
TensorUse use_of_result(const Tensor& tensor) {
  if (tensor.op->kind() != kind::kReduce) return TensorUse::kActivation;
  const std::string function = tensor.op->attributes().text("function");
  const bool squares = function == "sum_square" || function == "mean_square" || function == "variance";
  return squares ? TensorUse::kStatistic : TensorUse::kActivation;
}

TensorUse use_of_weight(const Operator& reader, int input) {
  const Dims& shape = reader.input(input);
  const std::optional<IndexedOperand> indexed = reader.indexed();
  if (indexed && indexed->input == input) return shape.size() >= 2 ? TensorUse::kMatrix : TensorUse::kParameter;
  if (reader.kind() == kind::kAttention) return TensorUse::kActivation;
  if (reader.work(reader.whole()).macs() > 0) return shape.size() >= 2 ? TensorUse::kMatrix : TensorUse::kBias;
  const auto long_axes = std::ranges::count_if(shape, [](std::int64_t extent) { return extent > 1; });
  return long_axes <= 1 ? TensorUse::kParameter : TensorUse::kActivation;
}

class StorageChooser {
 public:
  StorageChooser(Graph& graph, const PrecisionOptions& options)
      : graph_(graph), options_(options), readers_(readers(graph)), is_output_(output_flags(graph)) {}

  void run(const std::vector<KvCache>& caches) {
    const std::vector<bool> in_cache = options_.kv_bits ? cache_flags(caches) : std::vector<bool>(graph_.size());
    for (std::size_t i = 0; i < graph_.size(); ++i) {
      Tensor& tensor = graph_.tensors[i];
      if (!is_float(tensor.type)) continue;
      const std::optional<DType> type = in_cache[i] ? cache_type() : choose(static_cast<TensorId>(i));
      if (type) set_stored_type(tensor, *type);
    }
  }

 private:
  [[nodiscard]] DType cache_type() const {
    if (options_.kv_bits == 8) return DType::kUInt8;
    if (is_what_if(options_.precision)) return DType::kUInt16;
    return options_.precision == Precision::kBf16 ? DType::kBFloat16 : DType::kFloat16;
  }

  /// The caches' inputs and outputs, and the new rows that are joined to them.
  [[nodiscard]] std::vector<bool> cache_flags(const std::vector<KvCache>& caches) const {
    std::unordered_set<std::string_view> names;
    for (const KvCache& cache : caches) names.insert({cache.past, cache.present});
    std::vector<bool> flags(graph_.size());
    for (std::size_t i = 0; i < graph_.size(); ++i) {
      flags[i] = graph_.tensors[i].role == Role::kInput && names.contains(graph_.tensors[i].name);
    }
    for (const Output& output : graph_.outputs) {
      if (!names.contains(output.name)) continue;
      flags[index(output.tensor)] = true;
      const Tensor& present = graph_[output.tensor];
      if (!present.is(kind::kConcat)) continue;
      for (const TensorId part : present.inputs) flags[index(part)] = true;
    }
    return flags;
  }

  [[nodiscard]] std::optional<DType> choose(TensorId id) const {
    const Tensor& tensor = graph_[id];
    const bool is_port = tensor.role == Role::kInput || is_output_[index(id)];
    if (is_port && !is_what_if(options_.precision)) return std::nullopt;
    if (tensor.starts_in_ddr()) return widest_for_readers(id);
    if (!is_port && copies_one_type(tensor)) return graph_[tensor.inputs.front()].stored;
    return stored_type(tensor, precision_of(options_, tensor.layer), use_of_result(tensor));
  }

  /// Moving data changes no type, so that lowering can make a view of it.
  [[nodiscard]] bool copies_one_type(const Tensor& tensor) const {
    if (!tensor.op->only_moves_data() || tensor.quantization) return false;
    return std::ranges::all_of(tensor.inputs, [&](TensorId id) {
      const Tensor& source = graph_[id];
      return !source.rounds() && source.type == tensor.type && source.stored == graph_[tensor.inputs.front()].stored;
    });
  }

  [[nodiscard]] std::optional<DType> widest_for_readers(TensorId id) const {
    const Tensor& tensor = graph_[id];
    if (readers_[index(id)].empty()) return stored_type(tensor, options_.precision, TensorUse::kActivation);
    std::optional<DType> widest;
    int most = 0;
    for (const TensorId reader_id : readers_[index(id)]) {
      const Tensor& reader = graph_[reader_id];
      const auto input = std::ranges::find(reader.inputs, id) - reader.inputs.begin();
      const TensorUse use = tensor.role == Role::kWeight ? use_of_weight(*reader.op, input) : TensorUse::kActivation;
      const std::optional<DType> type = stored_type(tensor, precision_of(options_, reader.layer), use);
      if (const int width = bits(type.value_or(tensor.stored)); width > most) {
        most = width;
        widest = type;
      }
    }
    return widest;
  }

  Graph& graph_;
  const PrecisionOptions& options_;
  std::vector<std::vector<TensorId>> readers_;
  std::vector<bool> is_output_;
};

void note_precision(Model& model, Precision precision) {
  const std::vector<Tensor>& tensors = model.graph.tensors;
  if (is_what_if(precision)) {
    model.notes.push_back(fmt::format(
        "Sized as if quantised to {}: {}-bit matrices and embeddings, {}-bit activations, inputs and outputs, wider "
        "biases and norms. This says nothing of accuracy.",
        name(precision), bits(what_if_type(precision, TensorUse::kMatrix)), bits(activation_type(precision))));
  } else if ((precision == Precision::kFp16 || precision == Precision::kBf16) &&
             std::ranges::any_of(tensors, [](const Tensor& t) { return t.quantization.has_value(); })) {
    model.notes.push_back(
        fmt::format("The file is quantised, but is sized as {}; --precision native keeps its types.", name(precision)));
  }
}

void note_caches(Model& model, int kv_bits) {
  if (kv_bits != 8 && kv_bits != 16) {
    throw BadInput(fmt::format("a KV cache cannot have {} bits", kv_bits), "pass --kv-bits 8 or --kv-bits 16");
  }
  model.notes.push_back(model.caches.empty() ? "--kv-bits changes nothing: the model has no KV cache."
                                             : fmt::format("The KV cache is sized at {} bits.", kv_bits));
}

}  // namespace

std::string_view name(Precision precision) { return kNames[static_cast<std::size_t>(precision)]; }

Precision precision_named(std::string_view name) {
  const auto* found = std::ranges::find(kNames, lower_case(name));
  if (found == kNames.end()) {
    throw BadInput(fmt::format("unknown precision \"{}\"", printable(name)),
                   fmt::format("use one of {}", fmt::join(kNames, ", ")));
  }
  return static_cast<Precision>(found - kNames.begin());
}

bool is_what_if(Precision precision) {
  return precision == Precision::kW8A8 || precision == Precision::kW8A16 || precision == Precision::kW4A16;
}

Precision precision_of(const PrecisionOptions& options, const std::string& layer) {
  for (auto exception = options.exceptions.rbegin(); exception != options.exceptions.rend(); ++exception) {
    if (matches(exception->first, layer)) return exception->second;
  }
  return options.precision;
}

Model choose_precision(Model model, const PrecisionOptions& options) {
  note_precision(model, options.precision);
  note_exceptions(model, options);
  if (options.kv_bits) note_caches(model, *options.kv_bits);
  StorageChooser(model.graph, options).run(model.caches);
  return model;
}

}  // namespace hexfit
