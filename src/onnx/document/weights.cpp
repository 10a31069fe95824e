#include "onnx/document/weights.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <charconv>

#include "base/call_files.h"
#include "ir/builder.h"
#include "onnx/document/onnx_file.h"
#include "onnx/document/skim.h"

namespace hexfit::file {
namespace {

using onnx::TensorProto;

constexpr std::string_view kAddedKey = "hexfit.added";

class PackedConstant final : public Constant {
 public:
  PackedConstant(LazyBytes bytes, const Dims& shape, DType type)
      : bytes_(std::move(bytes)), shape_(shape), type_(type) {}

  [[nodiscard]] bool available() const override { return true; }

  [[nodiscard]] std::shared_ptr<const Patch> load() const override {
    const FileBytes bytes = bytes_.load();
    auto patch = std::make_shared<Patch>(Patch::filled(Box::whole(shape_), 0));
    for (std::int64_t i = 0; i < std::ssize(patch->values); ++i) {
      patch->values[i] = load_element(type_, bytes.view.data(), i);
    }
    bytes.release();
    return patch;
  }

 private:
  LazyBytes bytes_;
  Dims shape_;
  DType type_;
};

/// Visits every tensor of a model, a graph, a function or an attribute, at any depth.
template <typename Proto>
void for_each_tensor(Proto& proto, const std::function<void(TensorProto&)>& visit) {
  const auto each = [&](auto* list) {
    for (auto& item : *list) for_each_tensor(item, visit);
  };
  if constexpr (std::is_same_v<Proto, TensorProto>) {
    visit(proto);
  } else if constexpr (std::is_same_v<Proto, onnx::SparseTensorProto>) {
    if (proto.has_values()) visit(*proto.mutable_values());
    if (proto.has_indices()) visit(*proto.mutable_indices());
  } else if constexpr (std::is_same_v<Proto, onnx::AttributeProto>) {
    if (proto.has_t()) visit(*proto.mutable_t());
    if (proto.has_g()) for_each_tensor(*proto.mutable_g(), visit);
    if (proto.has_sparse_tensor()) for_each_tensor(*proto.mutable_sparse_tensor(), visit);
    each(proto.mutable_tensors());
    each(proto.mutable_graphs());
    each(proto.mutable_sparse_tensors());
  } else if constexpr (std::is_same_v<Proto, onnx::GraphProto>) {
    each(proto.mutable_initializer());
    each(proto.mutable_sparse_initializer());
    for (onnx::NodeProto& node : *proto.mutable_node()) each(node.mutable_attribute());
  } else if constexpr (std::is_same_v<Proto, onnx::FunctionProto>) {
    each(proto.mutable_attribute_proto());
    for (onnx::NodeProto& node : *proto.mutable_node()) each(node.mutable_attribute());
  } else {
    for_each_tensor(*proto.mutable_graph(), visit);
    each(proto.mutable_functions());
    for (onnx::TrainingInfoProto& training : *proto.mutable_training_info()) {
      if (training.has_initialization()) for_each_tensor(*training.mutable_initialization(), visit);
      if (training.has_algorithm()) for_each_tensor(*training.mutable_algorithm(), visit);
    }
  }
}

/// The last entry of its external data under this key.
std::optional<std::string> entry_of(const TensorProto& tensor, std::string_view key) {
  std::optional<std::string> value;
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == key) value = entry.value();
  }
  return value;
}

void add_entry(TensorProto& tensor, std::string_view key, const std::string& value) {
  onnx::StringStringEntryProto& entry = *tensor.add_external_data();
  entry.set_key(std::string(key));
  entry.set_value(value);
}

std::int64_t read_count(std::string_view text, const std::string& tensor) {
  std::int64_t value = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || value < 0) {
    throw BadInput(
        fmt::format("the weight \"{}\" has \"{}\" as its place in a file", printable(tensor), printable(text)));
  }
  return value;
}

/// The typed fields, as raw data. Integer fields hold bit patterns, and types under a byte are packed already.
std::string typed_data(const TensorProto& proto, DType type) {
  std::string bytes;
  const std::size_t width = std::max(bits(type) / 8, 1);
  const auto append = [&](const auto& field) {
    for (const auto value : field) {
      bytes.append(reinterpret_cast<const char*>(&value), std::min(width, sizeof value));
    }
  };
  append(proto.float_data());
  append(proto.double_data());
  append(proto.int32_data());
  append(proto.int64_data());
  append(proto.uint64_data());
  return bytes;
}

/// Judged by the text alone, so that the symbolic links of a Hugging Face cache still open.
bool leaves_folder(std::string_view location) {
  const bool drive = location.size() > 1 && location[1] == ':';
  if (location.starts_with('/') || location.starts_with('\\') || drive) return true;
  if (location.find('\0') != std::string_view::npos) return true;
  while (true) {
    const std::size_t end = location.find_first_of("/\\");
    if (location.substr(0, end) == "..") return true;
    if (end == std::string_view::npos) return false;
    location.remove_prefix(end + 1);
  }
}

}  // namespace

Weights::Weights(onnx::ModelProto& proto, FileBytes source, const std::optional<std::string>& folder)
    : source_(std::move(source)) {
  for_each_tensor(proto, [&](const TensorProto& tensor) {
    if (tensor.data_location() != TensorProto::EXTERNAL) return;
    const std::string location = entry_of(tensor, "location").value_or("");
    if (leaves_folder(location)) {
      throw BadInput(fmt::format("the external data path \"{}\" leads out of the model's folder", printable(location)),
                     "save the model again with its weights beside it");
    }
    const std::string path = folder.value_or("") + location;
    if (!external_.try_emplace(location, ExternalFile{path}).second || !folder) return;
    protect_input(path, "the model's weights");
    std::error_code absent;
    const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path, absent));
    if (!absent) external_[location].bytes = {size, load_once([path] { return map_file(path); })};
  });
}

void Weights::add(TensorProto& tensor, ConstantPtr values) {
  add_entry(tensor, kAddedKey, "");
  added_[tensor.name()] = std::move(values);
}

const Weights::ExternalFile* Weights::file_of(const TensorProto& tensor) const {
  if (tensor.data_location() != TensorProto::EXTERNAL || entry_of(tensor, kInPlaceKey)) return nullptr;
  return &external_.at(entry_of(tensor, "location").value_or(""));
}

std::optional<LazyBytes> Weights::bytes_of(const TensorProto& tensor) const {
  const auto count = [&](std::string_view text) { return read_count(text, tensor.name()); };
  if (const std::optional<std::string> place = entry_of(tensor, kInPlaceKey)) {
    const std::size_t space = place->find(' ');
    const std::int64_t offset = std::min(count(place->substr(0, space)), std::ssize(source_.view));
    return lazy_bytes(source_.part(offset, count(place->substr(space + 1))));
  }
  const ExternalFile* file = file_of(tensor);
  const bool added = entry_of(tensor, kAddedKey) && added_.contains(tensor.name());
  if (file == nullptr && !added) return std::nullopt;
  const std::optional<DType> type = dtype_of(tensor.data_type());
  const Dims shape(std::span<const std::int64_t>(tensor.dims().data(), tensor.dims().size()));
  const std::int64_t size =
      type ? packed_bytes(*type, checked_elements(shape)) : count(entry_of(tensor, "length").value_or("0"));
  if (added) {
    return LazyBytes{size, [size, type = type.value(), values = added_.at(tensor.name())] {
                       const std::shared_ptr<const Patch> patch = values->load();
                       std::string bytes(size, '\0');
                       for (std::int64_t i = 0; i < std::ssize(patch->values); ++i)
                         store_element(type, bytes.data(), i, patch->values[i]);
                       return owned_bytes(std::move(bytes));
                     }};
  }
  // As in ONNX Runtime, a length of 0 says nothing.
  if (const std::int64_t length = count(entry_of(tensor, "length").value_or("0")); length != 0 && length != size) {
    throw BadInput(fmt::format("the weight \"{}\" is declared {} bytes long in its file, but its shape needs {}",
                               printable(tensor.name()), length, size),
                   "export the model again");
  }
  const std::int64_t offset = count(entry_of(tensor, "offset").value_or("0"));
  if (!file->bytes || offset > file->bytes->size - size) return std::nullopt;
  return LazyBytes{size, [offset, size, load = file->bytes->load] {
                     const FileBytes whole = load();
                     if (std::ssize(whole.view) < offset + size)
                       throw BadInput("a file of weights became shorter while it was in use");
                     return whole.part(offset, size);
                   }};
}

ConstantPtr Weights::constant(const TensorProto& tensor, const Dims& shape, DType type) const {
  if (shape.product() == 0) return make_constant(Patch::filled(Box::whole(shape), 0));
  if (entry_of(tensor, kAddedKey) && added_.contains(tensor.name())) return added_.at(tensor.name());
  const auto absent = [&](const std::string& why) {
    return absent_constant(fmt::format("the weight \"{}\" is absent: {}", printable(tensor.name()), why));
  };
  std::optional<LazyBytes> bytes = bytes_of(tensor);
  if (const ExternalFile* file = bytes ? nullptr : file_of(tensor))
    return absent(
        fmt::format("its file {} {}", printable(file->path), file->bytes ? "is too short" : "does not exist"));
  if (!bytes) bytes = lazy_bytes(owned_bytes(tensor.raw_data().empty() ? typed_data(tensor, type) : tensor.raw_data()));
  const std::int64_t needed = packed_bytes(type, shape.product());
  if (bytes->size < needed) return absent(fmt::format("the model holds {} of its {} bytes", bytes->size, needed));
  return std::make_shared<PackedConstant>(std::move(*bytes), shape, type);
}

std::vector<std::string> Weights::absent_files() const {
  std::vector<std::string> locations;
  for (const auto& [location, file] : external_) {
    if (!file.bytes) locations.push_back(location);
  }
  return locations;
}

std::vector<OutputFile> Weights::files(onnx::ModelProto proto, const std::string& name,
                                       std::optional<DataFile> shared) const {
  std::vector<std::pair<TensorProto*, LazyBytes>> weights;
  auto inline_size = static_cast<std::int64_t>(proto.ByteSizeLong());
  for_each_tensor(proto, [&](TensorProto& tensor) {
    const ExternalFile* file = file_of(tensor);
    if (file != nullptr && !file->bytes) return;
    if (std::optional<LazyBytes> bytes = bytes_of(tensor)) {
      if (file == nullptr) inline_size += bytes->size;
      weights.emplace_back(&tensor, std::move(*bytes));
    } else if (file != nullptr) {
      throw BadInput(
          fmt::format("{} is too short to hold the weight \"{}\"", printable(file->path), printable(tensor.name())),
          "fetch that file again, or move it away to write the graph without weights");
    }
  });
  const bool overflows = inline_size >= kMostFileBytes - (1 << 20);  // With room for the longer length prefixes.
  const bool all_external = overflows || shared;
  const bool had_data_file = absent_files().size() < external_.size();

  std::string location = name + ".weights";
  while (external_.contains(location) && !external_.at(location).bytes) location += "_";
  DataFile data = shared ? std::move(*shared) : DataFile(location);
  std::vector<LazyBytes> inlined;
  for (auto& [tensor, bytes] : weights) {
    const bool was_inline = entry_of(*tensor, kInPlaceKey).has_value();
    tensor->clear_external_data();
    tensor->clear_data_location();
    if (bytes.size <= kMostKeptBytes) {
      tensor->set_raw_data(std::string(bytes.load().view));
    } else if (!all_external && (was_inline || !had_data_file)) {
      add_entry(*tensor, kInPlaceKey, std::to_string(inlined.size()));
      inlined.push_back(bytes);
    } else {
      tensor->set_data_location(TensorProto::EXTERNAL);
      add_entry(*tensor, "location", data.file().path);
      add_entry(*tensor, "offset", std::to_string(data.place(bytes)));
      add_entry(*tensor, "length", std::to_string(bytes.size));
    }
  }
  const OutputFile model{name + ".onnx", with_inline_weights(proto.SerializeAsString(), inlined)};
  return data.file().pieces.empty() ? std::vector{model} : std::vector{data.file(), model};
}

}  // namespace hexfit::file
