#include "qualcomm/deploy/split.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "onnx/document/topology.h"
#include "qualcomm/deploy/cuts.h"

namespace hexfit {
namespace {

std::int64_t bytes_of(const Port& port) { return packed_bytes(port.type, port.shape.product()); }

std::int64_t device_bytes(DType type, const Dims& shape, Precision precision) {
  const std::int64_t elements = shape.product();
  if (!is_float(type) || precision == Precision::kKeep || precision == Precision::kRelax)
    return packed_bytes(type, elements);
  if (is_what_if(precision) && shape.size() > 1)
    return packed_bytes(precision == Precision::kW4A16 ? DType::kInt4 : DType::kInt8, elements);
  return packed_bytes(bits(type) > 16 ? DType::kFloat16 : type, elements);
}

/// The weights that a node's subgraphs hold.
std::int64_t nested_bytes(const file::Node& node, Precision precision) {
  std::int64_t bytes = 0;
  const auto add = [&](const file::Tensor& tensor) {
    if (tensor.type) bytes += device_bytes(*tensor.type, tensor.shape, precision);
  };
  for (const auto& entry : node.graphs) {
    for (const file::Tensor& tensor : entry.second->initializers) add(tensor);
    for (const file::Node& inner : entry.second->nodes) {
      for (const auto& attribute : inner.tensors) add(attribute.second);
      bytes += nested_bytes(inner, precision);
    }
  }
  return bytes;
}

struct TensorFacts {
  const Port* port = nullptr;  ///< Null if its shape is not certain.
  const file::Node* producer = nullptr;
  int depth = -1;             ///< The longest path from an input; negative for a constant.
  std::int64_t elements = 0;  ///< Of a constant.
  bool from_shapes = false;   ///< Whether it follows from the bound dimensions.
  int item = -1;              ///< In the chain, if it takes room of its own.
  int writer = -1;            ///< A step, as is the next.
  int last_reader = -1;
};

/// The nodes that read run-time data, as a sequence of steps. Any other node is copied into each part that needs it.
class Splitter {
 public:
  Splitter(const StaticModel& model, Precision precision) : model_(&model), precision_(precision) {
    for (const auto& [name, port] : model.ports) tensors_[name].port = &port;
    for (const std::string& name : model.folded) tensors_[name].from_shapes = true;
    for (const std::string& name : model.whole.inputs) tensors_[name].depth = 0;
    for (const file::Tensor& weight : model.file->graph.initializers) {
      tensors_[weight.name].elements = weight.shape.product();
      if (weight.type) add_item(weight.name, device_bytes(*weight.type, weight.shape, precision), true);
    }
    for (const auto* names : {&model.whole.inputs, &model.whole.outputs}) {
      for (const std::string& name : *names) {
        if (const Port* port = of(name).port) add_item(name, bytes_of(*port), false);
      }
    }
    for (const file::Node* node : model.whole.nodes) classify(*node);
    order_steps();
    list_items();
    price_cuts();
  }

  [[nodiscard]] const StepChain& chain() const { return chain_; }

  [[nodiscard]] std::string name_of(int step) const {
    return step >= 0 && step < std::ssize(steps_) ? steps_[step]->name : "";
  }

  [[nodiscard]] file::Part part(const ChainPart& range) const {
    file::Part part;
    std::vector<std::string> reads;
    const auto is_inside = [&](const std::string& name) { return of(name).writer >= range.first; };
    for (const std::string& name : model_->whole.outputs) {
      const int step = of(name).writer;
      if (step < 0 ? range.last != std::ssize(steps_) : step < range.first || step >= range.last) continue;
      part.outputs.push_back(name);
      reads.push_back(name);
    }
    const std::unordered_set<std::string> listed(part.outputs.begin(), part.outputs.end());
    for (int step = range.first; step < range.last; ++step) {
      part.nodes.push_back(steps_[step]);
      for (std::string& name : reads_of(*steps_[step])) reads.push_back(std::move(name));
      for (const std::string& name : steps_[step]->outputs) {
        if (of(name).last_reader >= range.last && !listed.contains(name)) part.outputs.push_back(name);
      }
    }
    for (const std::string& name : with_sources(std::move(reads))) {
      if (of(name).depth >= 0) {
        if (!is_inside(name)) part.inputs.push_back(name);
      } else if (const file::Node* node = of(name).producer) {
        part.nodes.push_back(node);
      }
    }
    std::sort(part.nodes.begin(), part.nodes.end());  // They lie in one array, in the file's order.
    part.nodes.erase(std::unique(part.nodes.begin(), part.nodes.end()), part.nodes.end());
    return part;
  }

 private:
  [[nodiscard]] const TensorFacts& of(const std::string& name) const {
    static constexpr TensorFacts kUnknown;
    const auto found = tensors_.find(name);
    return found == tensors_.end() ? kUnknown : found->second;
  }

  void add_item(const std::string& name, std::int64_t bytes, bool weight) {
    tensors_[name].item = static_cast<int>(chain_.items.size());
    chain_.items.push_back({bytes, weight});
  }

  void classify(const file::Node& node) {
    int deepest = -1;
    bool from_shapes = false;
    std::int64_t elements_read = 0;
    for (const std::string& name : reads_of(node)) {
      deepest = std::max(deepest, of(name).depth);
      from_shapes = from_shapes || of(name).from_shapes;
      elements_read += of(name).elements;
    }
    for (const std::string& name : node.outputs) {
      if (model_->varying.contains(name)) deepest = std::max(deepest, 0);
    }
    for (const std::string& name : node.outputs) {
      if (name.empty() || of(name).depth == 0) continue;  // A tensor of --from stays an input.
      tensors_[name].producer = &node;
      if (deepest >= 0) tensors_[name].depth = deepest + 1;
      if (from_shapes) tensors_[name].from_shapes = true;
      const Port* port = of(name).port;
      if (deepest >= 0 || port == nullptr) continue;
      tensors_[name].elements = port->shape.product();
      // A constant that is larger than its sources is made here. One that follows the bound dimensions, such as a
      // mask, takes room but is kept out of the balance, which must be the same for prefill and decode.
      if (port->shape.product() > elements_read)
        add_item(name, device_bytes(port->type, port->shape, precision_), !from_shapes);
    }
  }

  /// Depth first from the outputs, shallow ones first, so that each step comes just before its first use whatever the
  /// file's order, and a layer's cache is written within that layer.
  void order_steps() {
    const auto deeper = [&](const std::string& a, const std::string& b) { return of(a).depth > of(b).depth; };
    std::vector<std::string> outputs = model_->whole.outputs;
    std::stable_sort(outputs.begin(), outputs.end(), deeper);
    std::vector<std::pair<const file::Node*, bool>> stack;  // With whether its inputs have been visited.
    const auto push = [&](const std::string& name) {
      if (of(name).depth > 0) stack.emplace_back(of(name).producer, false);
    };
    std::for_each(outputs.begin(), outputs.end(), push);
    std::unordered_set<const file::Node*> seen;
    while (!stack.empty()) {
      const auto [node, ready] = stack.back();
      stack.pop_back();
      if (ready) steps_.push_back(node);
      if (ready || !seen.insert(node).second) continue;
      stack.emplace_back(node, true);
      std::vector<std::string> reads = reads_of(*node);
      std::stable_sort(reads.begin(), reads.end(), deeper);
      std::for_each(reads.rbegin(), reads.rend(), push);
    }
  }

  /// The names, and all that the constants among them are made from, each once.
  [[nodiscard]] std::vector<std::string> with_sources(std::vector<std::string> names) const {
    std::vector<std::string> result;
    std::unordered_set<std::string> seen;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!seen.insert(names[i]).second) continue;
      result.push_back(names[i]);
      const file::Node* node = of(names[i]).depth < 0 ? of(names[i]).producer : nullptr;
      if (node == nullptr) continue;
      for (std::string& source : reads_of(*node)) names.push_back(std::move(source));
    }
    return result;
  }

  void list_items() {
    chain_.steps.resize(steps_.size());
    for (int step = 0; step < std::ssize(steps_); ++step) {
      throw_if_interrupted();
      const file::Node& node = *steps_[step];
      std::vector<std::string> used = with_sources(reads_of(node));
      for (const std::string& name : used) tensors_[name].last_reader = step;
      std::erase_if(used, [&](const std::string& name) { return of(name).depth > 0; });  // These cross a cut instead.
      for (const std::string& name : node.outputs) {
        if (of(name).depth <= 0) continue;
        tensors_[name].writer = step;
        used.push_back(name);
      }
      std::vector<int>& items = chain_.steps[step].items;
      for (const std::string& name : used) {
        if (of(name).item >= 0) items.push_back(of(name).item);
      }
      if (node.graphs.empty()) continue;
      items.push_back(static_cast<int>(chain_.items.size()));
      chain_.items.push_back({nested_bytes(node, precision_), true});
    }
  }

  /// A decoder's cuts must not move with the chunk, so they go by the count of tensors, then by the bytes of a row.
  [[nodiscard]] double cost_of(const Port& port) const {
    constexpr double kTensorCost = 1 << 24;
    if (!model_->decoder) return static_cast<double>(bytes_of(port));
    return kTensorCost + static_cast<double>(packed_bytes(port.type, port.shape.empty() ? 1 : port.shape.back()));
  }

  void price_cuts() {
    StepChain::Step live;
    int unsized = 0;
    const auto count = [&](const std::string& name, int sign) {
      if (const Port* port = of(name).port) {
        live.crossing_bytes += sign * bytes_of(*port);
        live.cost += sign * cost_of(*port);
      } else {
        unsized += sign;
      }
    };
    for (int step = 0; step < std::ssize(steps_); ++step) {
      chain_.steps[step].crossing_bytes = live.crossing_bytes;
      chain_.steps[step].cost = live.cost;
      chain_.steps[step].cuttable = unsized == 0;
      const std::vector<std::string> reads = reads_of(*steps_[step]);
      for (const std::string& name : std::set(reads.begin(), reads.end())) {
        if (of(name).writer >= 0 && of(name).last_reader == step) count(name, -1);
      }
      for (const std::string& name : steps_[step]->outputs) {
        if (of(name).writer == step && of(name).last_reader > step) count(name, 1);
      }
    }
  }

  const StaticModel* model_;
  Precision precision_;
  std::unordered_map<std::string, TensorFacts> tensors_;
  std::vector<const file::Node*> steps_;
  StepChain chain_;
};

Unmet no_division(const StepChain& chain, const SplitOptions& options) {
  const std::optional<int> fewest = fewest_parts(chain, options.max_bytes);
  if (!fewest) {
    std::int64_t largest = 0;
    for (const StepChain::Item& item : chain.items) largest = std::max(largest, item.bytes);
    return Unmet(fmt::format("no cuts bring every part within {}; the largest weight, input or output alone takes {}",
                             format_bytes(options.max_bytes), format_bytes(largest)),
                 "raise --max-bytes, quantise the model, or choose a number with --parts N");
  }
  if (options.parts.value_or(0) < *fewest) {
    return Unmet(fmt::format("it takes {} parts to stay within {}", *fewest, format_bytes(options.max_bytes)),
                 "pass --parts auto, or raise --max-bytes");
  }
  return Unmet(
      fmt::format("the model has too few places to cut for {} parts", options.parts.value_or(0)),
      "ask for fewer; a cut needs the shapes of all that crosses it, so see whether `hexfit plan` is complete");
}

}  // namespace

std::vector<SplitPart> split_model(const StaticModel& model, const SplitOptions& options) {
  const Splitter splitter(model, options.precision);
  const StepChain& chain = splitter.chain();
  const std::optional<int> count = options.parts ? options.parts : fewest_parts(chain, options.max_bytes);
  const std::vector<ChainPart> ranges =
      count ? balanced_parts(chain, *count, options.max_bytes) : std::vector<ChainPart>{};
  if (ranges.empty()) throw no_division(chain, options);
  std::vector<SplitPart> parts;
  parts.reserve(ranges.size());
  for (const ChainPart& range : ranges) {
    parts.push_back({splitter.part(range), range.weight_bytes, range.bytes,
                     range.last < std::ssize(chain.steps) ? chain.steps[range.last].crossing_bytes : 0,
                     splitter.name_of(range.first), splitter.name_of(range.last - 1)});
  }
  return parts;
}

}  // namespace hexfit
