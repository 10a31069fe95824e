#include "onnx/document/onnx_file.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <array>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "ir/constants.h"
#include "onnx/document/topology.h"

namespace hexfit::file {
namespace {

using onnx::AttributeProto;
using onnx::TensorProto;

std::string canonical_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

template <typename List>
Opsets read_opsets(const List& imports) {
  Opsets opsets;
  for (const onnx::OperatorSetIdProto& entry : imports) {
    opsets[canonical_domain(entry.domain())] = static_cast<int>(std::clamp<std::int64_t>(entry.version(), 1, 1000));
  }
  return opsets;
}

ValueInfo read_value_info(const onnx::ValueInfoProto& proto) {
  ValueInfo info{.name = proto.name()};
  const onnx::TypeProto& type =
      proto.type().has_optional_type() ? proto.type().optional_type().elem_type() : proto.type();
  if (type.has_sequence_type()) info.foreign = "a sequence";
  if (type.has_map_type()) info.foreign = "a map";
  if (type.has_sparse_tensor_type()) info.foreign = "a sparse tensor";
  if (!type.has_tensor_type()) return info;
  const int element = type.tensor_type().elem_type();
  info.type = dtype_of(element);
  if (element == TensorProto::STRING) {
    info.foreign = "a tensor of strings";
  } else if (!info.type && element != TensorProto::UNDEFINED) {
    info.foreign = fmt::format("a tensor of ONNX's element type {}", element);
  }
  if (!type.tensor_type().has_shape()) return info;
  info.shape.emplace();
  for (const auto& dim : type.tensor_type().shape().dim()) {
    info.shape->push_back({dim.has_dim_value() ? dim.dim_value() : -1, dim.dim_param()});
  }
  return info;
}

class Reader {
 public:
  explicit Reader(const Weights& weights) : weights_(&weights) {}

  Graph graph(const onnx::GraphProto& proto) {
    Graph result;
    result.nodes.reserve(proto.node_size());
    for (const auto& entry : proto.node()) result.nodes.push_back(node(entry, result.nodes.size()));
    for (const auto& entry : proto.initializer()) result.initializers.push_back(tensor(entry));
    for (const auto& entry : proto.sparse_initializer()) result.initializers.push_back(sparse_tensor(entry));
    for (const auto& entry : proto.input()) result.inputs.push_back(read_value_info(entry));
    for (const auto& entry : proto.output()) result.outputs.push_back(read_value_info(entry));
    for (const auto& entry : proto.value_info()) result.value_info.push_back(read_value_info(entry));
    sort_nodes(result);
    return result;
  }

  Function function(const onnx::FunctionProto& proto) {
    Function result{.opsets = read_opsets(proto.opset_import())};
    for (const auto& entry : proto.node()) result.body.nodes.push_back(node(entry, result.body.nodes.size()));
    for (const std::string& name : proto.input()) result.body.inputs.push_back({.name = name});
    for (const std::string& name : proto.output()) result.body.outputs.push_back({.name = name});
    for (const auto& entry : proto.attribute_proto()) attribute(entry, result.defaults);
    sort_nodes(result.body);
    return result;
  }

 private:
  Node node(const onnx::NodeProto& proto, std::size_t position) {
    Node result{.name = proto.name(),
                .domain = canonical_domain(proto.domain()),
                .op_type = proto.op_type(),
                .overload = proto.overload(),
                .inputs = {proto.input().begin(), proto.input().end()},
                .outputs = {proto.output().begin(), proto.output().end()},
                .position = static_cast<int>(position)};
    if (result.name.empty() && !result.outputs.empty()) result.name = result.outputs[0];
    if (result.name.empty()) result.name = result.op_type;
    if (proto.attribute_size() > 1000)
      throw BadInput(fmt::format("node \"{}\" has over 1000 attributes", printable(result.name)));
    for (const auto& entry : proto.attribute()) attribute(entry, result);
    for (const auto& [attribute, body] : result.graphs) {
      if (find_by(body->outputs, "", &ValueInfo::name) != nullptr) {
        throw BadInput(
            fmt::format("node \"{}\": an output of its {} has no name", printable(result.name), printable(attribute)),
            "export the model again");
      }
      append_free_names(*body, result.captures);
    }
    return result;
  }

  /// Goes by the field that is filled before the declared type, which the oldest files lack.
  void attribute(const AttributeProto& proto, Node& node) {
    const std::string& name = proto.name();
    if (!proto.ref_attr_name().empty()) {
      node.references.emplace_back(name, proto.ref_attr_name());
    } else if (proto.has_t()) {
      node.tensors.emplace_back(name, tensor(proto.t()));
    } else if (proto.has_sparse_tensor()) {
      node.tensors.emplace_back(name, sparse_tensor(proto.sparse_tensor()));
    } else if (proto.has_g()) {
      node.graphs.emplace_back(name, std::make_shared<const Graph>(graph(proto.g())));
    } else if (std::optional<Attributes::Value> value = plain_value(proto)) {
      node.attributes.set(name, std::move(*value));
    }
  }

  static std::optional<Attributes::Value> plain_value(const AttributeProto& proto) {
    const auto is = [&](AttributeProto::AttributeType type, bool filled) {
      return proto.type() == type || (proto.type() == AttributeProto::UNDEFINED && filled);
    };
    if (is(AttributeProto::INTS, proto.ints_size() > 0))
      return Attributes::Ints(proto.ints().begin(), proto.ints().end());
    if (is(AttributeProto::FLOATS, proto.floats_size() > 0)) {
      return Attributes::Reals(proto.floats().begin(), proto.floats().end());
    }
    if (is(AttributeProto::STRINGS, proto.strings_size() > 0)) {
      std::string joined;
      for (int i = 0; i < proto.strings_size(); ++i) joined += (i > 0 ? "," : "") + proto.strings(i);
      return joined;
    }
    if (is(AttributeProto::STRING, proto.has_s())) return proto.s();
    if (is(AttributeProto::INT, proto.has_i())) return Attributes::Ints{proto.i()};
    if (is(AttributeProto::FLOAT, proto.has_f())) return Attributes::Reals{proto.f()};
    // No translator takes a type, or a list of tensors or graphs. It stays as a name, which is then found unread.
    return proto.type() == AttributeProto::UNDEFINED ? std::nullopt : std::optional<Attributes::Value>(std::string());
  }

  template <typename List>
  static Dims read_shape(const List& dims, const std::string& name) {
    const auto read = [&] {
      const Dims shape(std::span<const std::int64_t>(dims.data(), dims.size()));
      checked_elements(shape);
      return shape;
    };
    return with_context([&] { return "the weight \"" + printable(name) + '"'; }, read);
  }

  Tensor tensor(const TensorProto& proto) {
    Tensor result{proto.name(), read_shape(proto.dims(), proto.name()), dtype_of(proto.data_type()), nullptr};
    if (result.type) result.constant = weights_->constant(proto, result.shape, *result.type);
    return result;
  }

  Tensor sparse_tensor(const onnx::SparseTensorProto& proto) {
    Tensor result = tensor(proto.values());
    const Tensor indices = tensor(proto.indices());
    result.shape = read_shape(proto.dims(), result.name);
    if (!result.type) return result;
    if (!indices.type) throw BadInput(fmt::format("the sparse weight \"{}\" has no indices", printable(result.name)));
    auto densify = [shape = result.shape](std::span<const Patch> parts) { return dense(shape, parts[0], parts[1]); };
    result.constant = computed_constant(result.shape.product(), {result.constant, indices.constant}, densify);
    return result;
  }

  /// An index is one flat offset, or one coordinate for each axis.
  static Patch dense(const Dims& shape, const Patch& values, const Patch& indices) {
    Patch result = Patch::filled(Box::whole(shape), 0);
    const int width = indices.box.rank() == 2 ? shape.size() : 1;
    if (indices.values.size() != values.values.size() * width) throw BadInput("a sparse weight lacks indices");
    for (std::size_t i = 0; i < values.values.size(); ++i) {
      double offset = 0;
      for (int axis = 0; axis < width; ++axis) {
        offset = offset * static_cast<double>(shape[axis]) + indices.values[i * width + axis];
      }
      const std::int64_t at = to_int64(offset);
      if (at < 0 || at >= std::ssize(result.values)) throw BadInput("a sparse weight has an index out of range");
      result.values[at] = values.values[i];
    }
    return result;
  }

  const Weights* weights_;
};

}  // namespace

std::optional<DType> dtype_of(std::int64_t onnx_type) {
  using enum DType;
  // In the order of TensorProto.DataType.
  static constexpr std::array<std::optional<DType>, 27> kTypes{
      std::nullopt, kFloat32,     kUInt8,      kInt8,       kUInt16,         kInt16,      kInt32,
      kInt64,       std::nullopt, kBool,       kFloat16,    kFloat64,        kUInt32,     kUInt64,
      std::nullopt, std::nullopt, kBFloat16,   kFloat8E4M3, kFloat8E4M3Fnuz, kFloat8E5M2, kFloat8E5M2Fnuz,
      kUInt4,       kInt4,        kFloat4E2M1, kFloat8E8M0, kUInt2,          kInt2};
  return onnx_type >= 0 && onnx_type < std::ssize(kTypes) ? kTypes[onnx_type] : std::nullopt;
}

int element_type(DType type) {
  for (int number = 0; number <= TensorProto::DataType_MAX; ++number) {
    if (dtype_of(number) == type) return number;
  }
  throw Bug(fmt::format("ONNX has no element type for {}", name(type)));
}

Model read_model(const onnx::ModelProto& proto, const Weights& weights) {
  Reader reader(weights);
  Model model{.graph = reader.graph(proto.graph()),
              .opsets = read_opsets(proto.opset_import()),
              .inputs_replace_weights = proto.ir_version() >= kIrWithoutWeightInputs};
  for (const onnx::FunctionProto& entry : proto.functions()) {
    const std::string key = function_key(canonical_domain(entry.domain()), entry.name(), entry.overload());
    model.functions[key] = reader.function(entry);
  }
  return model;
}

}  // namespace hexfit::file
