#include "onnx/document/bodies.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <unordered_set>

#include "base/error.h"

namespace hexfit::file {
namespace {

std::string name_in(const std::string& name) { return name; }
std::string name_in(const onnx::ValueInfoProto& info) { return info.name(); }

const onnx::AttributeProto* attribute_named(const auto& attributes, const std::string& name) {
  const auto found = std::ranges::find(attributes, name, &onnx::AttributeProto::name);
  return found == attributes.end() ? nullptr : &*found;
}

bool calls(const onnx::NodeProto& node, const onnx::FunctionProto& function) {
  const auto plain = [](const std::string& domain) { return domain == "ai.onnx" ? std::string() : domain; };
  return node.op_type() == function.name() && node.overload() == function.overload() &&
         plain(node.domain()) == plain(function.domain());
}

/// The node, and those of its subgraphs.
void for_each_node(const onnx::NodeProto& node, const auto& visit) {
  visit(node);
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    for (const onnx::NodeProto& inner : attribute.g().node()) for_each_node(inner, visit);
  }
}

/// Gives each attribute that refers to one of the caller's its value, or drops it if there is none.
void resolve_references(onnx::NodeProto& node, const onnx::NodeProto& caller, const onnx::FunctionProto& function) {
  for (int i = node.attribute_size() - 1; i >= 0; --i) {
    onnx::AttributeProto& attribute = *node.mutable_attribute(i);
    if (attribute.ref_attr_name().empty()) {
      if (!attribute.has_g()) continue;
      for (onnx::NodeProto& inner : *attribute.mutable_g()->mutable_node()) resolve_references(inner, caller, function);
      continue;
    }
    const onnx::AttributeProto* given = attribute_named(caller.attribute(), attribute.ref_attr_name());
    if (given != nullptr && !given->ref_attr_name().empty()) given = nullptr;  // The caller has none to refer to.
    if (given == nullptr) given = attribute_named(function.attribute_proto(), attribute.ref_attr_name());
    if (given == nullptr) {
      node.mutable_attribute()->DeleteSubrange(i, 1);
      continue;
    }
    const std::string name = attribute.name();
    (attribute = *given).set_name(name);
  }
}

const onnx::TensorProto* tensor_of_constant(const onnx::NodeProto& node) {
  const bool holds_one = node.op_type() == "Constant" && node.domain().empty() && node.output_size() == 1 &&
                         node.attribute_size() == 1 && node.attribute(0).has_t();
  return holds_one ? &node.attribute(0).t() : nullptr;
}

}  // namespace

BodyWriter::BodyWriter(onnx::ModelProto& model, const std::vector<NewNode>& nodes) : model_(&model) {
  const onnx::GraphProto& graph = model.graph();
  for (const onnx::ValueInfoProto& input : graph.input()) tensor_names_.reserve(input.name());
  for (const onnx::ValueInfoProto& info : graph.value_info()) tensor_names_.reserve(info.name());
  for (const onnx::TensorProto& weight : graph.initializer()) tensor_names_.reserve(weight.name());
  for (const auto& sparse : graph.sparse_initializer()) tensor_names_.reserve(sparse.values().name());
  for (const NewNode& node : nodes) {
    for (const std::string& name : node.outputs) tensor_names_.reserve(name);
    node_names_.reserve(node.name);
    if (!node.copy_of || node.body) continue;
    for_each_node(graph.node(*node.copy_of), [&](const onnx::NodeProto& kept) {
      node_names_.reserve(kept.name());
      for (const std::string& name : kept.output()) tensor_names_.reserve(name);
    });
  }
}

std::string BodyWriter::hoisted(const onnx::TensorProto& weight, const std::string& name) {
  std::string& given = hoisted_[&weight];
  if (given.empty())
    (*model_->mutable_graph()->add_initializer() = weight).set_name(given = tensor_names_.unique(name));
  return given;
}

void BodyWriter::rename(onnx::NodeProto& node, const Renames& names, const std::string& prefix) {
  for (auto* list : {node.mutable_input(), node.mutable_output()}) {
    for (std::string& name : *list) name = names.contains(name) ? names.at(name) : name;
  }
  if (!node.name().empty()) node.set_name(node_names_.unique(prefix + node.name()));
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_g()) rename(*attribute.mutable_g(), names, prefix);
  }
}

void BodyWriter::rename(onnx::GraphProto& subgraph, Renames names, const std::string& prefix) {
  std::unordered_set<std::string> own{""};
  const auto define = [&](const std::string& name) {
    if (own.insert(name).second) names[name] = tensor_names_.unique(prefix + name);
  };
  const auto follow = [&](auto& item) {
    if (names.contains(item.name())) item.set_name(names.at(item.name()));
  };
  for (const onnx::ValueInfoProto& input : subgraph.input()) define(input.name());
  for (const onnx::TensorProto& weight : subgraph.initializer()) define(weight.name());
  for (const auto& sparse : subgraph.sparse_initializer()) define(sparse.values().name());
  for (const onnx::NodeProto& node : subgraph.node()) std::ranges::for_each(node.output(), define);
  for (auto* list : {subgraph.mutable_input(), subgraph.mutable_output(), subgraph.mutable_value_info()})
    std::ranges::for_each(*list, follow);
  std::ranges::for_each(*subgraph.mutable_initializer(), follow);
  for (auto& sparse : *subgraph.mutable_sparse_initializer()) follow(*sparse.mutable_values());
  for (onnx::NodeProto& node : *subgraph.mutable_node()) rename(node, names, prefix);
}

template <typename Body>
void BodyWriter::copy(const Body& body, const NewNode& node, Renames names, onnx::GraphProto& graph) {
  const std::string& prefix = node.body.value().prefix;
  for (int i = 0; i < body.input_size(); ++i)
    names.emplace(name_in(body.input(i)), i < std::ssize(node.inputs) ? node.inputs[i] : "");
  const int results = std::min(body.output_size(), static_cast<int>(node.outputs.size()));
  Renames wanted;
  for (int i = 0; i < results; ++i) {
    if (!node.outputs[i].empty()) wanted.emplace(name_in(body.output(i)), node.outputs[i]);
  }
  Renames computed;
  for (const onnx::NodeProto& inner : body.node()) {
    const onnx::TensorProto* weight = tensor_of_constant(inner);
    for (const std::string& name : inner.output()) {
      if (name.empty()) continue;
      names[name] = weight != nullptr       ? hoisted(*weight, prefix + name)
                    : wanted.contains(name) ? wanted.at(name)
                                            : (computed[name] = tensor_names_.unique(prefix + name));
    }
  }
  for (const onnx::NodeProto& inner : body.node()) {
    if (tensor_of_constant(inner) == nullptr) rename(*graph.add_node() = inner, names, prefix);
  }
  for (const onnx::ValueInfoProto& info : body.value_info()) {
    if (computed.contains(info.name()))
      (*model_->mutable_graph()->add_value_info() = info).set_name(computed.at(info.name()));
  }
  for (int i = 0; i < results; ++i) {
    const std::string inner = name_in(body.output(i));
    const std::string& source = names.contains(inner) ? names.at(inner) : inner;
    if (node.outputs[i].empty() || node.outputs[i] == source) continue;
    onnx::NodeProto& alias = *graph.add_node();
    alias.set_op_type("Identity");
    alias.add_input(source);
    alias.add_output(node.outputs[i]);
  }
}

void BodyWriter::write(const NewNode& node, onnx::GraphProto& graph) {
  const onnx::NodeProto& owner = model_->graph().node(node.copy_of.value());
  const NewNode::Body& body = node.body.value();
  if (const onnx::AttributeProto* attribute = attribute_named(owner.attribute(), body.attribute);
      attribute != nullptr && !body.attribute.empty()) {
    Renames names;
    for (const onnx::TensorProto& weight : attribute->g().initializer())
      names[weight.name()] = hoisted(weight, weight.name());
    for (const onnx::SparseTensorProto& sparse : attribute->g().sparse_initializer()) {
      onnx::SparseTensorProto& moved = *model_->mutable_graph()->add_sparse_initializer() = sparse;
      moved.mutable_values()->set_name(names[sparse.values().name()] = tensor_names_.unique(sparse.values().name()));
    }
    return copy(attribute->g(), node, std::move(names), graph);
  }
  // Of two functions of one name the last counts, as in `read_model`.
  const auto& functions = model_->functions();
  const auto function =
      std::find_if(functions.rbegin(), functions.rend(), [&](auto& one) { return calls(owner, one); });
  if (function == functions.rend()) throw Bug("a node has no body to copy");
  const int first = graph.node_size();
  copy(*function, node, {}, graph);
  for (int i = first; i < graph.node_size(); ++i) resolve_references(*graph.mutable_node(i), owner, *function);
  for (const onnx::OperatorSetIdProto& opset : function->opset_import()) {
    if (std::ranges::count(model_->opset_import(), opset.domain(), &onnx::OperatorSetIdProto::domain) == 0)
      *model_->add_opset_import() = opset;
  }
}

void drop_uncalled_functions(onnx::ModelProto& model) {
  std::unordered_set<std::string> called;
  const auto note_calls = [&](const auto& body) {
    for (const onnx::NodeProto& node : body.node())
      for_each_node(node, [&](const onnx::NodeProto& one) { called.insert(one.domain() + ":" + one.op_type()); });
  };
  const auto is_called = [&](const onnx::FunctionProto& one) {
    return called.contains(one.domain() + ":" + one.name());
  };
  note_calls(model.graph());
  for (std::size_t before = 0; called.size() > before;) {
    before = called.size();
    for (const onnx::FunctionProto& function : model.functions()) {
      if (is_called(function)) note_calls(function);
    }
  }
  auto& functions = *model.mutable_functions();
  functions.erase(std::remove_if(functions.begin(), functions.end(), std::not_fn(is_called)), functions.end());
}

}  // namespace hexfit::file
