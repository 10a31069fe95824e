#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <vector>

#include "mutators.h"
#include "onnx/import/translators.h"

namespace hexfit::fuzz {
namespace {

using onnx::AttributeProto;
using onnx::NodeProto;
using onnx::TensorProto;

/// For each operator, attributes that it has been seen with, by name and text.
using Memory = std::map<std::string, std::map<std::string, AttributeProto>>;

template <typename Value>
void put(std::string& bytes, Value value, Dice& dice) {
  if (bytes.size() < sizeof value) return;
  std::memcpy(bytes.data() + dice.below(bytes.size() / sizeof value) * sizeof value, &value, sizeof value);
}

template <typename List, typename Value>
void change_list(List& list, Value value, Dice& dice) {
  if (list.empty() || dice.one_in(8)) {
    list.Add(value);
  } else if (dice.one_in(8)) {
    list.RemoveLast();
  } else if (dice.one_in(4)) {
    std::ranges::fill(list, value);
  } else {
    dice.among(list) = value;
  }
}

class Mutator {
 public:
  Mutator(onnx::ModelProto& model, Memory& memory, Dice& dice) : model_(model), memory_(memory), dice_(dice) {
    collect(*model.mutable_graph());
    for (auto& function : *model.mutable_functions()) {
      for (NodeProto& node : *function.mutable_node()) collect(node);
    }
  }

  void mutate() {
    using Self = Mutator;
    static constexpr std::array kChanges{&Self::change_attribute, &Self::change_attribute, &Self::change_attribute,
                                         &Self::borrow_attribute, &Self::borrow_attribute, &Self::change_constant,
                                         &Self::change_constant,  &Self::change_constant,  &Self::change_extent,
                                         &Self::change_extent,    &Self::change_extent,    &Self::change_input,
                                         &Self::change_input,     &Self::change_weight,    &Self::change_type,
                                         &Self::change_operator,  &Self::rewire,           &Self::rewire,
                                         &Self::change_outputs,   &Self::freeze_inputs,    &Self::change_opset};
    for (int tries = 0; tries < 20 && !nodes_.empty(); ++tries) {
      if ((this->*dice_.among(kChanges))()) return;
    }
  }

 private:
  void collect(onnx::GraphProto& graph) {
    for (NodeProto& node : *graph.mutable_node()) collect(node);
    for (TensorProto& weight : *graph.mutable_initializer()) {
      weights_.push_back(&weight);
      names_.push_back(weight.name());
    }
    for (auto& input : *graph.mutable_input()) {
      if (input.type().has_tensor_type()) inputs_.push_back(input.mutable_type()->mutable_tensor_type());
      names_.push_back(input.name());
    }
  }

  void collect(NodeProto& node) {
    nodes_.push_back(&node);
    names_.insert(names_.end(), node.output().begin(), node.output().end());
    for (AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) {
        collect(*attribute.mutable_g());
      } else if (attribute.has_t()) {
        weights_.push_back(attribute.mutable_t());
      } else {
        attributes_.push_back(&attribute);
        auto& seen = memory_[node.op_type()];
        if (seen.size() < 64) seen.try_emplace(attribute.name() + attribute.s(), attribute);
      }
    }
  }

  // Each change returns false if the model has nothing that it applies to.

  bool change_attribute() {
    if (attributes_.empty()) return false;
    AttributeProto& attribute = *dice_.among(attributes_);
    if (dice_.one_in(12)) {
      attribute.set_name("dropped");
    } else if (attribute.has_s()) {
      std::string& text = *attribute.mutable_s();
      text.replace(dice_.below(text.size() + 1), dice_.below(2), dice_.below(2), dice_.among("abij.,-> "));
    } else if (attribute.has_f()) {
      attribute.set_f(static_cast<float>(dice_.real()));
    } else if (attribute.has_i()) {
      attribute.set_i(dice_.integer(attribute.i()));
    } else if (attribute.type() == AttributeProto::FLOATS) {
      change_list(*attribute.mutable_floats(), static_cast<float>(dice_.real()), dice_);
    } else {
      change_list(*attribute.mutable_ints(), dice_.integer(2), dice_);
    }
    return true;
  }

  bool borrow_attribute() {
    NodeProto& node = *dice_.among(nodes_);
    const auto& seen = dice_.one_in(8) && !memory_.empty() ? dice_.among(memory_).second : memory_[node.op_type()];
    if (seen.empty()) return false;
    const AttributeProto& borrowed = dice_.among(seen).second;
    const auto same = std::ranges::find(*node.mutable_attribute(), borrowed.name(), &AttributeProto::name);
    (same == node.mutable_attribute()->end() ? *node.add_attribute() : *same) = borrowed;
    return true;
  }

  bool change_constant() {
    if (weights_.empty()) return false;
    TensorProto& weight = *dice_.among(weights_);
    if (weight.int64_data_size() > 0) {
      dice_.among(*weight.mutable_int64_data()) = dice_.integer(2);
    } else if (weight.int32_data_size() > 0) {
      dice_.among(*weight.mutable_int32_data()) = static_cast<std::int32_t>(dice_.integer(2));
    } else if (weight.float_data_size() > 0) {
      dice_.among(*weight.mutable_float_data()) = static_cast<float>(dice_.real());
    } else if (weight.raw_data().empty() || weight.raw_data().size() > 512) {
      return false;
    } else {
      change_element(*weight.mutable_raw_data(), weight.data_type());
    }
    return true;
  }

  void change_element(std::string& bytes, int type) {
    if (type == TensorProto::INT64) return put(bytes, dice_.integer(2), dice_);
    if (type == TensorProto::INT32) return put(bytes, static_cast<std::int32_t>(dice_.integer(2)), dice_);
    if (type == TensorProto::FLOAT) return put(bytes, static_cast<float>(dice_.real()), dice_);
    if (type == TensorProto::DOUBLE) return put(bytes, dice_.real(), dice_);
    put(bytes, static_cast<char>(dice_.below(256)), dice_);
  }

  /// Everywhere that it occurs, so that shapes which agreed still do.
  bool change_extent() {
    if (inputs_.empty()) return false;
    const auto& dims = dice_.among(inputs_)->shape().dim();
    if (dims.empty()) return false;
    const auto old = dice_.among(dims);
    const std::int64_t extent = dice_.integer(old.dim_value());
    for (auto* input : inputs_) {
      for (auto& dim : *input->mutable_shape()->mutable_dim()) {
        if (dim.dim_value() == old.dim_value() && dim.dim_param() == old.dim_param()) dim.set_dim_value(extent);
      }
    }
    for (TensorProto* weight : weights_) {
      if (weight->data_type() != TensorProto::INT64)
        std::ranges::replace(*weight->mutable_dims(), old.dim_value(), extent);
    }
    return forget_declared_shapes();
  }

  bool change_input() {
    if (inputs_.empty()) return false;
    auto& dims = *dice_.among(inputs_)->mutable_shape()->mutable_dim();
    if (dims.empty() || dice_.one_in(6)) {
      dims.Add()->set_dim_value(dice_.below(4));
    } else if (dice_.one_in(5)) {
      dims.DeleteSubrange(dice_.below(dims.size()), 1);
    } else if (auto& dim = dice_.among(dims); dice_.one_in(12)) {
      dim.set_dim_param(dice_.one_in(2) ? "batch_size" : "past_sequence_length");
    } else {
      dim.set_dim_value(dice_.integer(dim.dim_value()));
    }
    return forget_declared_shapes();
  }

  bool change_weight() {
    if (weights_.empty()) return false;
    TensorProto& weight = *dice_.among(weights_);
    change_list(*weight.mutable_dims(), dice_.integer(2), dice_);
    if (weight.raw_data().size() < 64) *weight.mutable_raw_data() += std::string(weight.raw_data());
    return true;
  }

  bool change_type() {
    const int type = dice_.below(TensorProto::DataType_ARRAYSIZE);
    if (!weights_.empty() && dice_.one_in(3)) {
      dice_.among(weights_)->set_data_type(type);
      return true;
    }
    if (inputs_.empty()) return false;
    auto* chosen = dice_.among(inputs_);
    const int old = dice_.one_in(2) ? chosen->elem_type() : -1;
    for (auto* input : inputs_) {
      if (input == chosen || input->elem_type() == old) input->set_elem_type(type);
    }
    return forget_declared_shapes();
  }

  bool change_operator() {
    static const std::vector<std::string> known = translators().names();
    const std::string& name = dice_.among(known);
    const std::size_t dot = name.rfind('.');
    NodeProto& node = *dice_.among(nodes_);
    node.set_domain(dot == std::string::npos ? "" : name.substr(0, dot));
    node.set_op_type(name.substr(dot + 1));
    return forget_declared_shapes();
  }

  bool rewire() {
    auto& inputs = *dice_.among(nodes_)->mutable_input();
    std::string name = names_.empty() || dice_.one_in(5) ? "" : dice_.among(names_);
    if (inputs.empty() || dice_.one_in(3)) {
      inputs.Add(std::move(name));
    } else if (dice_.one_in(4)) {
      inputs.RemoveLast();
    } else {
      dice_.among(inputs) = name;
    }
    return true;
  }

  bool change_outputs() {
    NodeProto& node = *dice_.among(nodes_);
    if (node.output_size() == 0 || dice_.one_in(2)) node.add_output("extra" + std::to_string(names_.size()));
    std::string& name = dice_.among(*node.mutable_output());
    auto& outputs = *model_.mutable_graph()->mutable_output();
    const auto declared = std::ranges::find(outputs, name, &onnx::ValueInfoProto::name);
    if (declared == outputs.end()) {
      outputs.Add()->set_name(name);
    } else {
      outputs.erase(declared);
      name.clear();
    }
    return true;
  }

  /// Inputs become weights, so that the importer computes with them.
  bool freeze_inputs() {
    onnx::GraphProto& graph = *model_.mutable_graph();
    if (graph.input_size() == 0) return false;
    for (int count = dice_.one_in(2) ? 1 : std::min(graph.input_size(), 8); count > 0; --count) {
      const int chosen = dice_.below(graph.input_size());
      const onnx::TypeProto::Tensor& type = graph.input(chosen).type().tensor_type();
      TensorProto& weight = *graph.add_initializer();
      weight.set_name(graph.input(chosen).name());
      weight.set_data_type(type.elem_type());
      for (const auto& dim : type.shape().dim()) weight.add_dims(dim.dim_value());
      weight.set_raw_data(std::string(dice_.one_in(2) ? 64 : 512, '\0'));
      graph.mutable_input()->DeleteSubrange(chosen, 1);
    }
    return true;
  }

  bool change_opset() {
    if (model_.opset_import_size() == 0) return false;
    dice_.among(*model_.mutable_opset_import()).set_version(dice_.below(26));
    return true;
  }

  bool forget_declared_shapes() {
    if (dice_.one_in(8)) return true;
    model_.mutable_graph()->clear_value_info();
    for (auto& output : *model_.mutable_graph()->mutable_output()) output.clear_type();
    return true;
  }

  onnx::ModelProto& model_;
  Memory& memory_;
  Dice& dice_;
  std::vector<NodeProto*> nodes_;
  std::vector<AttributeProto*> attributes_;
  std::vector<TensorProto*> weights_;
  std::vector<onnx::TypeProto::Tensor*> inputs_;
  std::vector<std::string> names_;
};

/// The input `fed` takes the name `source`, and every other value a prefix.
void rename_values(onnx::GraphProto& graph, const std::string& prefix, const std::string& fed,
                   const std::string& source) {
  const auto rename = [&](std::string& name) {
    if (!name.empty()) name = name == fed ? source : prefix + name;
  };
  for (NodeProto& node : *graph.mutable_node()) {
    std::ranges::for_each(*node.mutable_input(), rename);
    std::ranges::for_each(*node.mutable_output(), rename);
  }
  for (auto& weight : *graph.mutable_initializer()) rename(*weight.mutable_name());
  for (auto& input : *graph.mutable_input()) rename(*input.mutable_name());
  for (auto& output : *graph.mutable_output()) {
    rename(*output.mutable_name());
    output.clear_type();
  }
}

}  // namespace

std::string mutate_onnx(const std::string& bytes, Dice& dice) {
  static Memory memory;
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) return bytes;
  Mutator(model, memory, dice).mutate();
  return model.SerializeAsString();
}

std::string join_onnx(const std::string& first, const std::string& second, Dice& dice) {
  onnx::ModelProto model;
  onnx::ModelProto added;
  if (!model.ParseFromString(first) || !added.ParseFromString(second)) return first;
  onnx::GraphProto& graph = *model.mutable_graph();
  onnx::GraphProto& tail = *added.mutable_graph();
  if (graph.output_size() == 0 || tail.input_size() == 0) return first;
  const int place = dice.one_in(2) ? 0 : dice.below(tail.input_size());
  const std::string fed = tail.input(place).name();
  tail.mutable_input()->DeleteSubrange(place, 1);
  tail.clear_value_info();
  rename_values(tail, std::to_string(graph.node_size()), fed, dice.among(graph.output()).name());
  if (!dice.one_in(4)) graph.clear_output();
  graph.MergeFrom(tail);
  return model.SerializeAsString();
}

}  // namespace hexfit::fuzz
