#include "onnx/write/onnx_writer.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/output_files.h"
#include "base/text.h"
#include "onnx/document/skim.h"

namespace hexfit {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;

constexpr std::int64_t kPage = 4096;        // ONNX Runtime maps external weights that start on one.
constexpr std::size_t kInlineBytes = 1024;  // Shape inference reads only inline values.
constexpr std::int64_t kIrWithoutWeightInputs = 4;

template <typename Visit>
void for_each_tensor(onnx::GraphProto& graph, const Visit& visit);

template <typename Visit>
void for_each_tensor(onnx::NodeProto& node, const Visit& visit) {
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_t()) visit(*attribute.mutable_t());
    if (attribute.has_g()) for_each_tensor(*attribute.mutable_g(), visit);
  }
}

template <typename Visit>
void for_each_tensor(onnx::GraphProto& graph, const Visit& visit) {
  for (TensorProto& tensor : *graph.mutable_initializer()) visit(tensor);
  for (onnx::SparseTensorProto& sparse : *graph.mutable_sparse_initializer()) {
    visit(*sparse.mutable_values());
    visit(*sparse.mutable_indices());
  }
  for (onnx::NodeProto& node : *graph.mutable_node()) for_each_tensor(node, visit);
}

template <typename Visit>
void for_each_tensor(onnx::ModelProto& model, const Visit& visit) {
  for_each_tensor(*model.mutable_graph(), visit);
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    for (onnx::NodeProto& node : *function.mutable_node()) for_each_tensor(node, visit);
  }
}

/// The value of an entry of its external data; empty if there is none.
std::string entry_of(const TensorProto& tensor, std::string_view key) {
  std::string value;
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == key) value = entry.value();
  }
  return value;
}

std::size_t count_in(const std::string& digits) { return std::strtoull(digits.c_str(), nullptr, 10); }

int element_type(DType type) {
  for (int number = 0; number <= TensorProto::DataType_MAX; ++number) {
    if (file::dtype_of(number) == type) return number;
  }
  throw Bug(fmt::format("ONNX has no element type for {}", name(type)));
}

/// The source without its bulk data, from which each part takes its own nodes and weights.
class PartBuilder {
 public:
  explicit PartBuilder(const StaticModel& model) : model_(&model) {
    if (!shell_.ParseFromString(without_inline_weights(model.bytes.view).value_or("")))
      throw Bug("a model that was imported cannot be parsed again");
    for_each_tensor(shell_, [&](const TensorProto& tensor) {
      if (tensor.data_location() == TensorProto::EXTERNAL) locations_.insert(entry_of(tensor, "location"));
    });
    graph_.Swap(shell_.mutable_graph());
    shell_.clear_training_info();
    shell_.set_ir_version(std::max(shell_.ir_version(), kIrWithoutWeightInputs));
    for (const onnx::NodeProto& node : graph_.node()) {
      for (const std::string& name : node.output()) producers_[name] = &node;
    }
    for (const auto* list : {&graph_.value_info(), &graph_.output(), &graph_.input()}) {
      for (const onnx::ValueInfoProto& info : *list) declared_[info.name()] = &info;
    }
    for (const onnx::ValueInfoProto& input : graph_.input()) note_symbols(input);
  }

  [[nodiscard]] const std::set<std::string>& locations() const { return locations_; }

  [[nodiscard]] onnx::ModelProto build(const std::string& name, const ModelPart& part) const {
    onnx::ModelProto proto = shell_;
    onnx::GraphProto& graph = *proto.mutable_graph();
    graph.set_name(name);
    const std::unordered_set<std::string> inputs(part.inputs.begin(), part.inputs.end());
    const std::unordered_set<std::string> outputs(part.outputs.begin(), part.outputs.end());
    std::unordered_set<std::string> read = outputs;
    for (const file::Node* node : part.nodes) {
      add_node(*node, inputs, graph);
      for (std::string& source : reads_of(*node)) read.insert(std::move(source));
      for (const std::string& result : node->outputs) {
        if (declared_.contains(result) && !outputs.contains(result) && !inputs.contains(result))
          *graph.add_value_info() = declaration(result);
      }
    }
    for (const std::string& input : part.inputs) {
      *graph.add_input() = declaration(input);
      read.erase(input);
    }
    for (const std::string& output : part.outputs) *graph.add_output() = declaration(output);
    add_weights(read, graph);
    return proto;
  }

 private:
  void note_symbols(const onnx::ValueInfoProto& input) {
    const auto port = model_->ports.find(input.name());
    const auto& dims = input.type().tensor_type().shape().dim();
    if (port == model_->ports.end() || port->second.shape.size() != dims.size()) return;
    for (int axis = 0; axis < dims.size(); ++axis) {
      if (!dims[axis].dim_param().empty()) symbols_[dims[axis].dim_param()] = port->second.shape[axis];
    }
  }

  void add_node(const file::Node& node, const std::unordered_set<std::string>& inputs, onnx::GraphProto& graph) const {
    const auto named = std::find_if(node.outputs.begin(), node.outputs.end(), [](auto& name) { return !name.empty(); });
    onnx::NodeProto& added = *graph.add_node() = *producers_.at(*named);
    for (int i = 0; i < added.output_size(); ++i) {
      // An output that another node or --from replaces still needs a name, as it may not be optional.
      if (!added.output(i).empty() && (node.outputs[i].empty() || inputs.contains(node.outputs[i])))
        added.set_output(i, fmt::format("{}/unused_{}", *named, i));
    }
  }

  void add_weights(const std::unordered_set<std::string>& read, onnx::GraphProto& graph) const {
    for (const TensorProto& weight : graph_.initializer()) {
      if (read.contains(weight.name())) *graph.add_initializer() = weight;
    }
    for (const onnx::SparseTensorProto& weight : graph_.sparse_initializer()) {
      if (read.contains(weight.values().name())) *graph.add_sparse_initializer() = weight;
    }
    for (const auto& [name, values] : model_->folded) {
      if (!read.contains(name)) continue;
      TensorProto& tensor = *graph.add_initializer();
      tensor.set_name(name);
      tensor.set_data_type(TensorProto::INT64);
      for (const std::int64_t extent : model_->ports.at(name).shape) tensor.add_dims(extent);
      for (const std::int64_t value : values) tensor.add_int64_data(value);
    }
  }

  /// With its certain shape, or else as the file declares it, with the bound dimensions filled in.
  [[nodiscard]] onnx::ValueInfoProto declaration(const std::string& name) const {
    onnx::ValueInfoProto info;
    if (const auto found = declared_.find(name); found != declared_.end()) info = *found->second;
    info.set_name(name);
    const auto port = model_->ports.find(name);
    if (port != model_->ports.end() && !info.type().has_optional_type()) {
      onnx::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
      if (type.elem_type() == TensorProto::UNDEFINED) type.set_elem_type(element_type(port->second.type));
      type.mutable_shape()->clear_dim();
      for (const std::int64_t extent : port->second.shape) type.mutable_shape()->add_dim()->set_dim_value(extent);
    } else if (info.type().tensor_type().has_shape()) {
      for (auto& dim : *info.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
        if (const auto bound = symbols_.find(dim.dim_param()); bound != symbols_.end())
          dim.set_dim_value(bound->second);
      }
    }
    return info;
  }

  const StaticModel* model_;
  onnx::ModelProto shell_;
  onnx::GraphProto graph_;
  std::set<std::string> locations_;
  std::unordered_map<std::string, const onnx::NodeProto*> producers_;
  std::unordered_map<std::string, const onnx::ValueInfoProto*> declared_;
  std::unordered_map<std::string, std::int64_t> symbols_;
};

/// Gives each tensor of a part its data back. Inline data stays inline, so a part is never much larger than its source.
/// External data is copied from mapped files, so it may have any size.
class WeightCopier {
 public:
  WeightCopier(const StaticModel& model, const std::map<std::string, FileBytes>& present, std::string location)
      : model_(&model), present_(&present), location_(std::move(location)) {}

  [[nodiscard]] const std::vector<std::string_view>& pieces() const { return pieces_; }

  void copy(TensorProto& tensor) {
    if (const std::string place = entry_of(tensor, kInPlaceKey); !place.empty()) {
      const std::string_view file = model_->bytes.view;
      make_inline(tensor,
                  file.substr(std::min(count_in(place), file.size()), count_in(place.substr(place.find(' ') + 1))));
      return;
    }
    const auto source = present_->find(entry_of(tensor, "location"));
    if (tensor.data_location() != TensorProto::EXTERNAL || source == present_->end()) return;
    const std::string_view data = data_of(tensor, source->second.view, source->first);
    if (data.size() <= kInlineBytes) {
      make_inline(tensor, data);
    } else {
      append(tensor, data);
    }
  }

 private:
  static void make_inline(TensorProto& tensor, std::string_view data) {
    tensor.clear_external_data();
    tensor.clear_data_location();
    tensor.set_raw_data(data.data(), data.size());
  }

  static std::string_view data_of(const TensorProto& tensor, std::string_view file, const std::string& location) {
    const std::optional<DType> type = file::dtype_of(tensor.data_type());
    const Dims shape(std::span<const std::int64_t>(tensor.dims().data(), tensor.dims().size()));
    const std::size_t length =
        type ? packed_bytes(*type, checked_elements(shape)) : count_in(entry_of(tensor, "length"));
    const std::size_t offset = count_in(entry_of(tensor, "offset"));
    if (offset > file.size() || length > file.size() - offset) {
      throw BadInput(
          fmt::format("{} is too short to hold the weight \"{}\"", printable(location), printable(tensor.name())),
          "fetch that file again, or move it away to write the graph without weights");
    }
    return file.substr(offset, length);
  }

  void append(TensorProto& tensor, std::string_view data) {
    static constexpr std::array<char, kPage> kZeros{};
    const std::int64_t offset = round_up(end_, kPage);
    pieces_.emplace_back(kZeros.data(), offset - end_);
    pieces_.push_back(data);
    end_ = offset + std::ssize(data);
    tensor.clear_external_data();
    const auto add = [&](const char* key, const std::string& value) {
      onnx::StringStringEntryProto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    };
    add("location", location_);
    add("offset", std::to_string(offset));
    add("length", std::to_string(data.size()));
  }

  const StaticModel* model_;
  const std::map<std::string, FileBytes>* present_;
  std::string location_;
  std::vector<std::string_view> pieces_;
  std::int64_t end_ = 0;
};

/// A file of a part or of settings, ready to be written.
struct PendingFile {
  std::string path;
  std::string contents;
  std::vector<std::string_view> pieces;  ///< In place of `contents`, if there are any.
};

void prepare_folder(const std::string& folder, const std::vector<PendingFile>& files,
                    const std::vector<std::string>& inputs) {
  std::error_code error;
  // "new/.." does not exist until it is made, and may then be the model's own folder.
  fs::create_directories(folder, error);
  if (error || !fs::is_directory(folder, error)) {
    throw BadInput(
        fmt::format("-o {}: it cannot be made a folder{}", printable(folder), error ? ": " + error.message() : ""),
        "name a writable folder");
  }
  for (const PendingFile& file : files) {
    for (const std::string& input : inputs) {
      if (!fs::equivalent(file.path, input, error)) continue;
      throw BadInput(fmt::format("-o {}: that would overwrite the input {}", printable(folder), printable(input)),
                     "choose another folder");
    }
  }
}

}  // namespace

Written write_parts(const StaticModel& model, const std::vector<PartToWrite>& parts,
                    const std::vector<TextToWrite>& texts, const std::string& folder, std::vector<std::string> inputs) {
  const PartBuilder builder(model);
  Written written;
  std::map<std::string, FileBytes> present;
  for (const std::string& location : builder.locations()) {
    const ExternalFile external(model.folder, location);  // It refuses a path that leaves the model's folder.
    std::error_code ignored;
    if (model.folder && fs::is_regular_file(*model.folder + location, ignored)) {
      present[location] = external.bytes();
      inputs.push_back(*model.folder + location);
    } else {
      written.absent.push_back(location);
    }
  }
  const auto path_of = [&](const std::string& name) { return (fs::path(folder) / name).string(); };
  std::vector<PendingFile> files;
  for (const auto& [name, part] : parts) {
    std::string location = name + ".weights";
    while (std::count(written.absent.begin(), written.absent.end(), location) > 0) location += "_";
    onnx::ModelProto proto = builder.build(name, *part);
    WeightCopier copier(model, present, location);
    for_each_tensor(proto, [&](TensorProto& tensor) { copier.copy(tensor); });
    if (!copier.pieces().empty()) files.push_back({.path = path_of(location), .pieces = copier.pieces()});
    files.push_back({.path = path_of(name + ".onnx")});
    if (!proto.SerializeToString(&files.back().contents))
      throw BadInput("the model passes the 2 GiB that one ONNX file holds", "save it with external data first");
    written.models.push_back(files.back().path);
  }
  for (const TextToWrite& text : texts) files.push_back({.path = path_of(text.file_name), .contents = text.text});
  prepare_folder(folder, files, inputs);
  OutputFiles output;
  for (const PendingFile& file : files) {
    output.add(file.path, file.pieces.empty() ? std::vector<std::string_view>{file.contents} : file.pieces);
    written.files.push_back(file.path);
  }
  output.commit();
  return written;
}

}  // namespace hexfit
