// From a network back to a document: names for what is new, a pair of Q and DQ for each rounding, and each node in the
// spelling of the opset.
#include <fmt/format.h>

#include <algorithm>

#include "base/ranges.h"
#include "ir/builder.h"
#include "onnx/document/unique_names.h"
#include "rewrite/network/network.h"

namespace hexfit::rewrite {
namespace {

/// From this opset on, these attributes are operands. Rewrites always give them as attributes.
struct MovedAttributes {
  int opset = 0;
  std::vector<std::string> names;
};

MovedAttributes moved_attributes(std::string_view type) {
  if (type == "Slice") return {10, {"starts", "ends", "axes", "steps"}};
  if (type == "Pad") return {11, {"pads"}};
  if (type == "Split") return {13, {"split"}};
  if (type == "Squeeze" || type == "Unsqueeze" || type == "ReduceSum") return {13, {"axes"}};
  if (type.starts_with("Reduce")) return {18, {"axes"}};
  return {};
}

class NetworkWriter {
 public:
  NetworkWriter(const Network& network, WrittenNodes* by_result) : network_(network), by_result_(by_result) {
    const StaticModel& source = *network.source;
    for (const auto& [name, port] : source.ports) tensor_names_.reserve(name);
    for (const file::Tensor& weight : source.file->graph.initializers) tensor_names_.reserve(weight.name);
    reserve_names(source.file->graph);
    for (const Node& node : *network.nodes) {
      if (!node.made && node.op->origin != nullptr) node_names_.reserve(node.name);
      for (const Tensor& output : node.outputs) {
        if (!output.rounding || output.rounding->quantize == nullptr) continue;
        node_names_.reserve(output.rounding->quantize->name);
        node_names_.reserve(output.rounding->dequantize->name);
      }
    }
    for (const Value input : network.inputs) written_.insert(input->name);
    for (const NamedValue& output : network.outputs) {
      if (written_.insert(output.name).second) output_names_.emplace(output.value, output.name);
    }
  }

  file::Document write() && {
    for (const Node& node : *network_.nodes) write_node(node);
    for (const auto& [name, value] : network_.outputs) alias(value, name);
    file::Document document = network_.source->document;
    document.add_initializers(initializers_);
    document.set_interface(mapped(network_.inputs, &Tensor::name), mapped(network_.outputs, &NamedValue::name));
    document.set_nodes(nodes_);
    document.bind_shapes(ports_, network_.source->dimensions);
    if (network_.opset > network_.file_opset()) document.raise_opset(network_.opset);
    return document;
  }

 private:
  void reserve_names(const file::Graph& graph) {
    for (const file::Node& node : graph.nodes) {
      for (const std::string& name : node.outputs) tensor_names_.reserve(name);
      for (const auto& [key, inner] : node.graphs) reserve_names(*inner);
    }
  }

  /// The file's own name if it is still free, or else a new one.
  std::string name_for(const std::string& own, const std::string& stem) {
    return !own.empty() && written_.insert(own).second ? own : tensor_names_.unique(stem);
  }

  /// The name by which its readers know it.
  std::string final_name(const Tensor& tensor, const std::string& own, const std::string& stem) {
    const auto output = output_names_.find(&tensor);
    return names_[&tensor] = output != output_names_.end() ? output->second : name_for(own, stem);
  }

  void declare(const std::string& name, const Tensor& tensor) {
    if (tensor.sized) ports_[name] = {name, tensor.type, tensor.shape};
  }

  /// Makes a value known under a second name, as an output or a subgraph may need it.
  void alias(Value value, const std::string& name) {
    declare(name, *value);
    if (names_.at(value) == name || !aliases_.insert(name).second) return;
    written_.insert(name);
    nodes_.push_back({"Identity", {names_.at(value)}, {name}, {}, node_names_.unique(name + "/Identity")});
  }

  std::string literal(const std::string& stem, const Dims& shape, DType type, std::vector<double> values) {
    initializers_.push_back(
        {tensor_names_.unique(stem), shape, type, make_constant({Box::whole(shape), std::move(values)})});
    return initializers_.back().name;
  }

  std::string integers(const std::string& stem, const Attributes::Ints& values) {
    std::string& name = integer_lists_[values];
    if (name.empty()) name = literal(stem, {std::ssize(values)}, DType::kInt64, {values.begin(), values.end()});
    return name;
  }

  void write_source(const Node& node) {
    const Tensor& tensor = node.outputs[0];
    const bool is_new = node.made && tensor.is(kInitializer);
    const std::string& name = names_[&tensor] = is_new ? tensor_names_.unique(node.name) : tensor.name;
    if (is_new) initializers_.push_back({name, tensor.shape, tensor.type, tensor.constant});
    written_.insert(name);
    declare(name, tensor);
  }

  void write_node(const Node& node) {
    const Operation& op = *node.op;
    if (op.type == kInput || op.type == kInitializer) return write_source(node);
    if (op.type == kRequantize) return write_pair(node.outputs[0], names_.at(node.inputs[0]), node.name);
    file::NewNode written{.op_type = op.type, .attributes = op.changed, .domain = op.domain};
    if (op.type.starts_with(op.domain + ".")) written.op_type.erase(0, op.domain.size() + 1);
    if (op.origin != nullptr) written.copy_of = op.origin->position;
    written.dropped_attributes = op.dropped;
    if (node.made) written.name = node_names_.unique(node.name);
    const std::string stem = node.made ? written.name : node.name;
    const std::size_t captures = op.origin != nullptr ? op.origin->captures.size() : 0;
    const std::size_t operands = node.inputs.size() - captures;
    for (std::size_t i = 0; i < operands; ++i)
      written.inputs.push_back(node.inputs[i] != nullptr ? names_.at(node.inputs[i]) : "");
    for (std::size_t i = 0; i < captures; ++i) alias(node.inputs[operands + i], op.origin->captures[i]);
    spell_for_opset(node, stem, written);
    const auto needs_pair = [&](const Tensor& output) { return output.rounding && op.type != "DequantizeLinear"; };
    for (const Tensor& output : node.outputs) {
      const bool left_out = output.name.empty() && !node.made;
      written.outputs.push_back(left_out             ? ""
                                : needs_pair(output) ? name_for(output.name, stem + "_output")
                                                     : final_name(output, output.name, stem + "_output"));
      declare(written.outputs.back(), output);
      if (by_result_ != nullptr && !left_out) by_result_->emplace(written.outputs.back(), &node);
    }
    nodes_.push_back(written);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (needs_pair(node.outputs[i])) write_pair(node.outputs[i], written.outputs[i], written.outputs[i]);
    }
  }

  void spell_for_opset(const Node& node, const std::string& stem, file::NewNode& written) {
    const Operation& op = *node.op;
    if (op.origin == nullptr && (op.type == "Reshape" || op.type == "Expand"))
      written.inputs.push_back(integers(stem + "/shape", to_ints(node.outputs[0].shape)));
    if (op.type == "Split" && written.inputs.back().empty()) written.inputs.pop_back();
    const MovedAttributes moved = moved_attributes(op.type);
    for (const std::string& key : moved.names) {
      if (network_.opset < moved.opset) continue;
      written.dropped_attributes.push_back(key);  // The file may have it as an empty list, which the network lacks.
      if (!op.attributes.has(key)) continue;
      written.inputs.push_back(integers(fmt::format("{}/{}", stem, key), op.attributes.ints(key)));
      std::erase_if(written.attributes, [&](const auto& attribute) { return attribute.first == key; });
    }
    constexpr int kCountedSplit = 18;
    if (op.type == "Split" && written.inputs.size() == 1 && network_.opset >= kCountedSplit &&
        !op.attributes.has("num_outputs"))
      written.attributes.emplace_back("num_outputs", std::ssize(node.outputs));
  }

  /// The first tensor that has a rounding of the file gets that file's nodes and names.
  void write_pair(const Tensor& tensor, const std::string& real, const std::string& stem) {
    const Rounding& rounding = *tensor.rounding;
    file::NewNode quantize{.op_type = "QuantizeLinear", .domain = rounding.domain};
    file::NewNode dequantize{.op_type = "DequantizeLinear", .domain = rounding.domain};
    std::vector<std::string>& parameters = parameters_[&rounding];
    if (rounding.quantize != nullptr && rounding.quantize->inputs.size() == 3 && !rounding.quantize->inputs[2].empty())
      parameters = {rounding.quantize->inputs[1], rounding.quantize->inputs[2]};
    if (parameters.empty()) {
      parameters = {literal(stem + "_scale", {}, tensor.type, {rounding.scale}),
                    literal(stem + "_zero_point", {}, rounding.codes, {rounding.zero})};
    }
    const bool as_in_file = rounding.quantize != nullptr && written_.insert(rounding.quantize->outputs[0]).second;
    if (as_in_file) {
      quantize.copy_of = rounding.quantize->position;
      dequantize.copy_of = rounding.dequantize->position;
    } else {
      quantize.name = node_names_.unique(stem + "_QuantizeLinear");
      dequantize.name = node_names_.unique(stem + "_DequantizeLinear");
    }
    const std::string codes = as_in_file ? rounding.quantize->outputs[0] : tensor_names_.unique(stem + "_codes");
    quantize.inputs = {real, parameters[0], parameters[1]};
    quantize.outputs = {codes};
    dequantize.inputs = {codes, parameters[0], parameters[1]};
    dequantize.outputs = {final_name(tensor, as_in_file ? rounding.dequantize->outputs[0] : "", stem + "_rounded")};
    ports_[codes] = {codes, rounding.codes, tensor.shape};
    declare(dequantize.outputs[0], tensor);
    nodes_.insert(nodes_.end(), {quantize, dequantize});
  }

  const Network& network_;
  WrittenNodes* by_result_;
  file::UniqueNames tensor_names_;
  file::UniqueNames node_names_;
  std::unordered_set<std::string> written_;  ///< Those of the file's names for tensors that are in use.
  std::unordered_set<std::string> aliases_;
  std::unordered_map<Value, std::string> output_names_;
  std::unordered_map<Value, std::string> names_;
  std::map<Attributes::Ints, std::string> integer_lists_;
  std::unordered_map<const Rounding*, std::vector<std::string>> parameters_;
  std::unordered_map<std::string, Port> ports_;
  std::vector<file::Tensor> initializers_;
  std::vector<file::NewNode> nodes_;
};

/// The last opset at which an operator changed in a way that the writer does not follow.
int last_breaking_change(const Node& node) {
  const std::string& type = node.op->type;
  if (type == "Softmax" || type == "LogSoftmax" || type == "Hardmax") {
    const std::int64_t axis = node.op->attributes.integer("axis", 1);
    return node.op->attributes.has("axis") && (axis == -1 || axis + 1 == node.outputs[0].rank()) ? 0 : 13;
  }
  if (type == "BatchNormalization") return node.outputs.size() > 1 ? 14 : 0;
  static const std::map<std::string, int> kChanges{{"Dropout", 12}, {"Resize", 13},     {"RoiAlign", 16},
                                                   {"DFT", 20},     {"GridSample", 20}, {"GroupNormalization", 21}};
  return kChanges.contains(type) ? kChanges.at(type) : 0;
}

}  // namespace

file::Document write_network(const Network& network, WrittenNodes* nodes) {
  return NetworkWriter(network, nodes).write();
}

bool can_raise_opset(const Network& network, int opset) {
  constexpr int kOldestRaised = 11;
  const int old = network.file_opset();
  if (opset <= network.opset) return true;
  return old >= kOldestRaised && network.source->file->functions.empty() &&
         std::ranges::none_of(*network.nodes, [&](const Node& node) {
           const int change = last_breaking_change(node);
           return (node.op->origin != nullptr && !node.op->origin->graphs.empty()) || (change > old && change <= opset);
         });
}

}  // namespace hexfit::rewrite
