// From a bound model to a network. Pairs of Q and DQ become roundings on the way.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/ranges.h"
#include "base/text.h"
#include "ir/constants.h"
#include "onnx/document/topology.h"
#include "onnx/write/fold_constants.h"
#include "rewrite/network/degenerate.h"
#include "rewrite/network/network.h"
#include "rewrite/network/operand_types.h"

namespace hexfit::rewrite {
namespace {

constexpr int kFirstOpsetWithBroadcasting = 8;
constexpr int kFirstOpsetWithOneSoftmaxAxis = 13;  // Before it, the default axis was another.

bool is_coding(const file::Node& node, std::string_view type) {
  return node.op_type == type && (node.domain.empty() || node.domain == "com.microsoft") && node.inputs.size() >= 2 &&
         node.outputs.size() == 1;
}

/// An empty list, as of strides or axes, stands for the default in all operators but one.
Attributes without_empty_lists(const file::Node& node) {
  if (node.op_type == "MeanVarianceNormalization") return node.attributes;
  Attributes kept;
  for (const auto& [name, value] : node.attributes.entries()) {
    if (value != Attributes::Value(Attributes::Ints{})) kept.set(name, value);
  }
  return kept;
}

class NetworkReader {
 public:
  explicit NetworkReader(const StaticModel& model)
      : model_(model), inputs_(model.whole.inputs.begin(), model.whole.inputs.end()) {
    for (const file::Tensor& weight : model.file->graph.initializers) weights_[weight.name] = &weight;
    for (const file::Node* node : model.whole.nodes) {
      for (const std::string& name : reads_of(*node)) readers_[name].push_back(node);
    }
    for (const std::string& name : model.whole.outputs) readers_[name].push_back(nullptr);
  }

  Network read(Network network) {
    for (const std::string& name : model_.whole.inputs) network.inputs.push_back(add_source(kInput, name));
    for (const file::Node* node : model_.whole.nodes) {
      require_new_names(*node);
      if (!absorbed_.contains(node) && !absorb_pair(*node)) add_node(*node, network.opset);
    }
    for (const std::string& name : model_.whole.outputs) network.outputs.push_back({name, value(name)});
    return rebuilt(std::move(network), std::identity());
  }

 private:
  /// Shapes and values are known by name.
  void require_new_names(const file::Node& node) const {
    for (const std::string& name : node.outputs) {
      if (name.empty() || (!weights_.contains(name) && !inputs_.contains(name))) continue;
      throw Malformed(
          printable(fmt::format("node \"{}\" writes \"{}\", which is also an input or a weight", node.name, name)),
          "export the model again; onnx.checker.check_model finds such faults");
    }
  }

  Node& add(Operation op, std::string name, const std::vector<std::string>& outputs) {
    Node& node = nodes_.emplace_back(Node{std::make_shared<Operation>(std::move(op)), std::move(name)});
    node.order = {nodes_.size(), 0};
    for (const std::string& output : outputs) node.outputs.push_back(described(node, output));
    for (Tensor& output : node.outputs) values_[output.name] = &output;
    return node;
  }

  [[nodiscard]] Tensor described(const Node& node, const std::string& name) const {
    Tensor tensor{.node = &node, .name = name, .sized = false};
    if (const auto weight = weights_.find(name); weight != weights_.end() && node.op->type == kInitializer) {
      const file::Tensor& stored = *weight->second;
      return {&node, name,           stored.shape, stored.type.value_or(DType::kUInt8), stored.type.has_value(),
              true,  stored.constant};
    }
    if (const auto port = model_.ports.find(name); port != model_.ports.end())
      tensor = {&node, name, port->second.shape, port->second.type};
    if (const auto known = model_.constants.find(name);
        known != model_.constants.end() && node.op->type == kInitializer) {
      tensor.fixed = true;
      tensor.constant = known->second;
    }
    return tensor;
  }

  Tensor* add_source(std::string_view type, const std::string& name) {
    return add({std::string(type)}, name, {name}).outputs.data();
  }

  Tensor* value(const std::string& name) {
    if (name.empty()) return nullptr;
    return values_.contains(name) ? values_[name] : add_source(kInitializer, name);
  }

  void add_node(const file::Node& origin, int opset) {
    std::vector<std::string> names = origin.inputs;
    names.insert(names.end(), origin.captures.begin(), origin.captures.end());
    std::vector<Value> inputs = mapped(names, [&](const std::string& name) -> Value { return value(name); });
    const bool plain =
        origin.domain.empty() || is_coding(origin, "QuantizeLinear") || is_coding(origin, "DequantizeLinear");
    Operation op{
        plain ? origin.op_type : origin.domain + "." + origin.op_type, without_empty_lists(origin), {}, &origin};
    if (op.type.ends_with("Softmax") && opset < kFirstOpsetWithOneSoftmaxAxis) {
      op.attributes.set_int("axis", op.attributes.integer("axis", 1));
      op.changed.emplace_back("axis", op.attributes.integer("axis", 1));
    }
    Node& node = add(std::move(op), origin.name, origin.outputs);
    node.inputs = std::move(inputs);
    node.opaque =
        !origin.graphs.empty() || opset < kFirstOpsetWithBroadcasting || reads_unusable(node) ||
        std::ranges::any_of(
            node.outputs,
            [&](const Tensor& out) { return readers_.contains(out.name) && (!out.sized || out.elements() == 0); });
    const bool fixed = !draws_random_numbers(origin.op_type) &&
                       std::ranges::all_of(node.inputs, [](Value in) { return in == nullptr || in->fixed; });
    node.undefined = has_undefined_results(node, fixed);
    const auto is_misdeclared = [&](const std::string& name) { return model_.misdeclared.contains(name); };
    node.degenerate =
        node.undefined || std::ranges::any_of(origin.outputs, is_misdeclared) || is_degenerate(node, opset, fixed);
    node.opaque = node.opaque || node.degenerate;
    for (Tensor& output : node.outputs) {
      output.fixed = fixed && model_.constants.contains(output.name);
      if (output.fixed) output.constant = model_.constants.at(output.name);
    }
    if (is_coding(origin, "DequantizeLinear") && !fixed && !node.opaque)
      node.outputs[0].rounding = rounding_of(origin, node.inputs[0]->type);
  }

  [[nodiscard]] std::optional<double> scalar(const std::string& name) {
    const Value tensor = value(name);
    if (!tensor->is(kInitializer) || tensor->elements() != 1 || !tensor->constant) return std::nullopt;
    const std::shared_ptr<const Patch> values = cheap_values(*tensor->constant, 1);
    return values ? std::optional(values->values[0]) : std::nullopt;
  }

  /// Null unless the node has one scale, whose value is known.
  std::shared_ptr<Rounding> rounding_of(const file::Node& node, DType codes) {
    const auto is_ready = [&](const std::string& name) { return !model_.varying.contains(name); };
    if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_ready) || is_float(codes) || bits(codes) > 16)
      return nullptr;
    const std::optional<double> scale = scalar(node.inputs[1]);
    const std::optional<double> zero = node.inputs.size() > 2 && !node.inputs[2].empty() ? scalar(node.inputs[2]) : 0;
    if (!scale || !zero || !is_scale(*scale)) return nullptr;
    return std::make_shared<Rounding>(Rounding{*scale, *zero, codes, node.domain});
  }

  /// Takes a Q whose codes are only read by DQs with its scale, together with those.
  bool absorb_pair(const file::Node& quantize) {
    if (!is_coding(quantize, "QuantizeLinear") || !model_.ports.contains(quantize.outputs[0])) return false;
    Tensor* real = value(quantize.inputs[0]);
    const std::shared_ptr<Rounding> rounding = rounding_of(quantize, model_.ports.at(quantize.outputs[0]).type);
    const std::vector<const file::Node*>& readers = readers_[quantize.outputs[0]];
    const auto undoes_it = [&](const file::Node* reader) {
      if (reader == nullptr || !is_coding(*reader, "DequantizeLinear") || reader->inputs[0] != quantize.outputs[0])
        return false;
      const auto result = model_.ports.find(reader->outputs[0]);
      const auto is_ready = [&](const std::string& name) {
        return name.empty() || values_.contains(name) || weights_.contains(name);
      };
      if (result == model_.ports.end() || result->second.type != real->type) return false;
      if (!std::all_of(reader->inputs.begin() + 1, reader->inputs.end(), is_ready)) return false;
      const RoundingPtr other = rounding_of(*reader, rounding->codes);
      return other && other->scale == rounding->scale && other->zero == rounding->zero;
    };
    if (!rounding || real->fixed || real->node->undefined || readers.empty() ||
        !std::ranges::all_of(readers, undoes_it))
      return false;
    rounding->quantize = &quantize;
    rounding->dequantize = readers[0];
    if (readers_[quantize.inputs[0]].size() > 1 || real->rounding || real->is(kInput)) {
      Node& alone = add({std::string(kRequantize)}, quantize.name, readers[0]->outputs);
      alone.inputs = {real};
      real = alone.outputs.data();
    }
    real->rounding = rounding;
    for (const file::Node* reader : readers) values_[reader->outputs[0]] = real;
    absorbed_.insert(readers.begin(), readers.end());
    return true;
  }

  const StaticModel& model_;
  std::unordered_set<std::string> inputs_;
  std::deque<Node> nodes_;
  std::unordered_map<std::string, Tensor*> values_;
  std::unordered_map<std::string, const file::Tensor*> weights_;
  std::unordered_map<std::string, std::vector<const file::Node*>> readers_;  ///< Null stands for the graph's caller.
  std::unordered_set<const file::Node*> absorbed_;
};

}  // namespace

Network read_network(std::shared_ptr<const StaticModel> model) {
  Network network{.source = std::move(model)};
  network.opset = network.file_opset();
  return NetworkReader(*network.source).read(network);
}

}  // namespace hexfit::rewrite
