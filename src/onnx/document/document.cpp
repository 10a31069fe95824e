#include "onnx/document/document.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>
#include <xxhash.h>

#include <unordered_set>

#include "base/ranges.h"
#include "onnx/document/bodies.h"
#include "onnx/document/skim.h"
#include "onnx/document/topology.h"

namespace hexfit::file {
namespace {

/// The first version of the file format that has this opset.
std::int64_t ir_version_for(int opset) {
  return opset < 15 ? 7 : opset < 19 ? 8 : opset < 21 ? 9 : opset < 23 ? 10 : 11;
}

template <typename List>
void erase_items(List& list, const auto& unwanted) {
  list.erase(std::remove_if(list.begin(), list.end(), unwanted), list.end());
}

onnx::NodeProto node_proto(const NewNode& node, const onnx::GraphProto& graph) {
  onnx::NodeProto proto;
  if (node.copy_of) {
    proto = graph.node(*node.copy_of);
    erase_items(*proto.mutable_attribute(), [&](const onnx::AttributeProto& old) {
      return find_named(node.attributes, old.name()) != nullptr || contains(node.dropped_attributes, old.name());
    });
  } else {
    proto.set_domain(node.domain);
    proto.set_op_type(node.op_type);
  }
  if (!node.name.empty()) proto.set_name(node.name);
  proto.mutable_input()->Assign(node.inputs.begin(), node.inputs.end());
  proto.mutable_output()->Assign(node.outputs.begin(), node.outputs.end());
  for (const auto& [name, value] : node.attributes) {
    using Type = onnx::AttributeProto;
    constexpr std::array kTypes{Type::INT, Type::FLOAT, Type::STRING, Type::INTS, Type::FLOATS};
    onnx::AttributeProto& attribute = *proto.add_attribute();
    attribute.set_name(name);
    attribute.set_type(kTypes[value.index()]);
    if (const auto* one = std::get_if<std::int64_t>(&value)) attribute.set_i(*one);
    if (const auto* one = std::get_if<float>(&value)) attribute.set_f(*one);
    if (const auto* text = std::get_if<std::string>(&value)) attribute.set_s(*text);
    if (const auto* all = std::get_if<Attributes::Ints>(&value))
      attribute.mutable_ints()->Add(all->begin(), all->end());
    if (const auto* all = std::get_if<std::vector<float>>(&value))
      attribute.mutable_floats()->Add(all->begin(), all->end());
  }
  return proto;
}

/// Every name that a node reads or writes, in its subgraphs too.
void add_names(const onnx::NodeProto& node, std::unordered_set<std::string>& names) {
  names.insert(node.input().begin(), node.input().end());
  names.insert(node.output().begin(), node.output().end());
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    for (const onnx::NodeProto& inner : attribute.g().node()) add_names(inner, names);
    for (const onnx::ValueInfoProto& output : attribute.g().output()) names.insert(output.name());
  }
}

std::unordered_map<std::string_view, const onnx::ValueInfoProto*> declarations_of(const onnx::GraphProto& graph) {
  std::unordered_map<std::string_view, const onnx::ValueInfoProto*> declared;
  for (const auto* list : {&graph.value_info(), &graph.output(), &graph.input()}) {
    for (const onnx::ValueInfoProto& info : *list) declared[info.name()] = &info;
  }
  return declared;
}

}  // namespace

std::string hash_of(std::string_view bytes) { return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size())); }

Document Document::parse(const FileBytes& bytes, const std::optional<std::string>& folder) {
  const std::optional<std::string> lean = without_inline_weights(bytes.view);
  const auto arena = std::make_shared<google::protobuf::Arena>();
  const std::shared_ptr<onnx::ModelProto> proto(arena, google::protobuf::Arena::Create<onnx::ModelProto>(arena.get()));
  if (!lean || !proto->ParseFromString(*lean) || !proto->has_graph()) {
    throw BadInput("it is not an ONNX model, or it is damaged or cut short",
                   "pass a .onnx file, or the config.json of a decoder; if it was downloaded, fetch it again");
  }
  return {proto, Weights(*proto, bytes, folder), hash_of(*lean)};
}

Model Document::contents() const {
  Model model = read_model(*proto_, weights_);
  model.hash = hash_.empty() ? hash_of(proto_->SerializeAsString()) : hash_;
  return model;
}

std::string Document::graph_name() const { return proto_->graph().name(); }

onnx::ModelProto& Document::edit() {
  if (proto_.use_count() > 1) proto_ = std::make_shared<onnx::ModelProto>(*proto_);
  hash_.clear();
  proto_->set_ir_version(std::max(proto_->ir_version(), kIrWithoutWeightInputs));
  return *proto_;
}

void Document::set_nodes(const std::vector<NewNode>& nodes) {
  onnx::ModelProto& model = edit();
  onnx::GraphProto& graph = *model.mutable_graph();
  onnx::GraphProto next;
  std::optional<BodyWriter> bodies;
  for (const NewNode& node : nodes) {
    if (node.body) {
      (bodies ? *bodies : bodies.emplace(model, nodes)).write(node, next);
    } else {
      *next.add_node() = node_proto(node, graph);
    }
  }
  *graph.mutable_node() = std::move(*next.mutable_node());
  if (bodies) drop_uncalled_functions(model);
  std::unordered_set<std::string> used;
  for (const onnx::NodeProto& node : graph.node()) add_names(node, used);
  for (const onnx::ValueInfoProto& output : graph.output()) used.insert(output.name());
  const auto is_gone = [&](const auto& item) { return !used.contains(item.name()); };
  erase_items(*graph.mutable_initializer(), is_gone);
  erase_items(*graph.mutable_sparse_initializer(), [&](const auto& sparse) { return is_gone(sparse.values()); });
  erase_items(*graph.mutable_value_info(), is_gone);
}

void Document::add_initializers(const std::vector<Tensor>& tensors) {
  auto& all = *edit().mutable_graph()->mutable_initializer();
  std::unordered_set<std::string_view> names;
  for (const Tensor& tensor : tensors) names.insert(tensor.name);
  erase_items(all, [&](const onnx::TensorProto& old) { return names.contains(old.name()); });
  for (const Tensor& tensor : tensors) {
    onnx::TensorProto& proto = *all.Add();
    proto.set_name(tensor.name);
    proto.set_data_type(element_type(tensor.type.value()));
    proto.mutable_dims()->Add(tensor.shape.begin(), tensor.shape.end());
    weights_.add(proto, tensor.constant);
  }
}

void Document::copy_to_initializers(const std::vector<const Node*>& constants) {
  onnx::GraphProto& graph = *edit().mutable_graph();
  for (const Node* node : constants) {
    (*graph.add_initializer() = graph.node(node->position).attribute(0).t()).set_name(node->outputs[0]);
  }
}

void Document::raise_opset(int version) {
  onnx::ModelProto& model = edit();
  model.set_ir_version(std::max(model.ir_version(), ir_version_for(version)));
  for (onnx::OperatorSetIdProto& entry : *model.mutable_opset_import()) {
    if (entry.domain().empty() || entry.domain() == "ai.onnx") entry.set_version(version);
  }
}

void Document::set_interface(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) {
  onnx::GraphProto& graph = *edit().mutable_graph();
  const auto declared = declarations_of(graph);
  const auto listed = [&](const std::vector<std::string>& names) {
    google::protobuf::RepeatedPtrField<onnx::ValueInfoProto> list;
    for (const std::string& name : names) {
      onnx::ValueInfoProto& info = *list.Add();
      if (declared.contains(name)) info = *declared.at(name);
      info.set_name(name);
    }
    return list;
  };
  std::tie(*graph.mutable_input(), *graph.mutable_output()) = std::pair(listed(inputs), listed(outputs));
}

void Document::bind_shapes(const std::unordered_map<std::string, Port>& ports,
                           const std::unordered_map<std::string, std::int64_t>& dimensions) {
  onnx::GraphProto& graph = *edit().mutable_graph();
  for (auto* list : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
    for (onnx::ValueInfoProto& info : *list) {
      if (const auto port = ports.find(info.name()); port != ports.end() && !info.type().has_optional_type()) {
        onnx::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
        type.set_elem_type(element_type(port->second.type));
        type.mutable_shape()->clear_dim();
        for (const std::int64_t extent : port->second.shape) type.mutable_shape()->add_dim()->set_dim_value(extent);
      } else if (info.type().tensor_type().has_shape()) {
        for (auto& dim : *info.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
          if (dimensions.contains(dim.dim_param())) dim.set_dim_value(dimensions.at(dim.dim_param()));
        }
      }
    }
  }
}

Document Document::part(const std::string& name, const Part& part) const {
  Document result = *this;
  result.set_interface(part.inputs, part.outputs);
  onnx::ModelProto& model = result.edit();
  onnx::GraphProto graph;
  graph.set_name(name);
  *graph.mutable_input() = model.graph().input();
  *graph.mutable_output() = model.graph().output();

  const onnx::GraphProto& whole = proto_->graph();
  const auto declared = declarations_of(whole);
  const std::unordered_set<std::string> inputs(part.inputs.begin(), part.inputs.end());
  const std::unordered_set<std::string> outputs(part.outputs.begin(), part.outputs.end());
  std::unordered_set<std::string> read = outputs;
  for (const Node* node : part.nodes) {
    onnx::NodeProto& copy = *graph.add_node() = whole.node(node->position);
    for (std::string& source : reads_of(*node)) read.insert(std::move(source));
    const auto named = std::ranges::find_if_not(node->outputs, &std::string::empty);
    for (int i = 0; i < copy.output_size(); ++i) {
      const std::string& output = node->outputs[i];
      if (output.empty() || inputs.contains(output)) {
        // An output that another node or an input replaces still needs a name, as it may not be optional.
        if (!copy.output(i).empty())
          copy.set_output(i, fmt::format("{}/unused_{}", named == node->outputs.end() ? node->name : *named, i));
      } else if (declared.contains(output) && !outputs.contains(output)) {
        *graph.add_value_info() = *declared.at(output);
      }
    }
  }
  for (const std::string& input : part.inputs) read.erase(input);
  for (const onnx::TensorProto& weight : whole.initializer()) {
    if (read.contains(weight.name())) *graph.add_initializer() = weight;
  }
  for (const onnx::SparseTensorProto& weight : whole.sparse_initializer()) {
    if (read.contains(weight.values().name())) *graph.add_sparse_initializer() = weight;
  }
  *model.mutable_graph() = std::move(graph);
  model.clear_training_info();
  return result;
}

std::vector<OutputFile> Document::files(const std::string& name, std::optional<DataFile> shared) const {
  return weights_.files(*proto_, name, std::move(shared));
}

}  // namespace hexfit::file
