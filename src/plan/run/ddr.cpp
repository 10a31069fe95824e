#include "plan/run/ddr.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/ranges.h"
#include "base/text.h"
#include "plan/run/npz.h"

namespace hexfit {
namespace {

/// True where the model itself hands over or takes back quantised codes, not the values that they stand for.
bool travels_as_codes(const Tensor& tensor) { return tensor.type == tensor.stored; }

const Array& find_input(const Tensor& tensor, const std::vector<Array>& arrays) {
  const std::string wanted = printable(tensor.name);
  const Array* found = find_by(arrays, tensor.name, &Array::name);
  if (found == nullptr) {
    const auto given = mapped(arrays, [](const Array& array) { return '"' + printable(array.name) + '"'; });
    throw BadInput(fmt::format("the input \"{}\" is missing; the arrays given are: {}", wanted,
                               given.empty() ? "none" : fmt::to_string(fmt::join(given, ", "))),
                   fmt::format("add a {} array of shape {} under the key \"{}\"", name(numpy_type(tensor.type)),
                               to_string(tensor.shape), wanted));
  }
  if (found->shape != tensor.shape) {
    throw BadInput(fmt::format("the input \"{}\" has shape {}, but the model was planned for {}", wanted,
                               to_string(found->shape), to_string(tensor.shape)),
                   "reshape the array, or bind the model's dimensions to match with --dim or --shape");
  }
  if (std::ssize(found->bytes) != packed_bytes(found->type, tensor.shape.product())) {
    throw BadInput(fmt::format("the input \"{}\" does not have the bytes that its shape needs", wanted));
  }
  return *found;
}

/// An array's values in the input's declared type, which must hold them exactly unless NumPy has no such type.
std::vector<double> declared_values(const Tensor& tensor, const Array& array) {
  const bool may_round = is_float(tensor.type) && numpy_type(tensor.type) != tensor.type;
  std::vector<double> values(tensor.shape.product());
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const double given = load_element(array.type, array.bytes.data(), i);
    values[i] = array.type == tensor.type ? given : rounded(tensor.type, given);
    if (may_round || values[i] == given || (std::isnan(given) && std::isnan(values[i]))) continue;
    throw BadInput(fmt::format("the input \"{}\" is {}, which cannot hold the value {} of the {} array given",
                               printable(tensor.name), name(tensor.type), given, name(array.type)),
                   fmt::format("save the array as {}, with values in range", name(numpy_type(tensor.type))));
  }
  return values;
}

}  // namespace

std::vector<double> input_values(const Tensor& input, const std::vector<Array>& arrays) {
  return declared_values(input, find_input(input, arrays));
}

Ddr::Ddr(const Graph& graph, const std::vector<Array>& inputs)
    : graph_(&graph), codecs_(graph.size()), bytes_(graph.size()) {
  std::vector<TensorId> stored;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Tensor& tensor = graph.tensors[i];
    if (tensor.role != Role::kView && tensor.shape.product() > 0) stored.push_back(static_cast<TensorId>(i));
  }
  // What can be refused without reading any weight is refused first.
  for (const TensorId id : stored) {
    const Tensor& tensor = graph[id];
    if (tensor.role != Role::kWeight) continue;
    if (!tensor.constant) throw BadInput("a saved plan has no weights to run with", "run the model's own file");
    if (!tensor.constant->available()) static_cast<void>(tensor.constant->load());  // Throws, naming its file.
  }
  for (const TensorId id : stored) codecs_[index(id)].emplace(graph[id]);
  for (const TensorId id : stored) {
    if (graph[id].role == Role::kInput) pack_input(id, find_input(graph[id], inputs));
  }
  for (const TensorId id : stored) {
    if (graph[id].role != Role::kWeight) continue;
    throw_if_interrupted();
    const Box whole = Box::whole(graph[id].shape);
    const std::shared_ptr<const Patch> values = graph[id].constant->load();
    allocate(id);
    codec(id).encode(whole, values->values.data(), Addressing::of(whole), (*this)[id]);
  }
  for (const Output& output : graph.outputs) allocate(output.tensor);
}

Stored Ddr::operator[](TensorId id) {
  return {bytes_[index(id)].data(), Addressing::of(Box::whole((*graph_)[id].shape))};
}

void Ddr::allocate(TensorId id) {
  const Tensor& tensor = (*graph_)[id];
  bytes_[index(id)].resize(packed_bytes(tensor.stored, tensor.shape.product()), kPoison);
}

void Ddr::pack_input(TensorId id, const Array& array) {
  const Tensor& tensor = (*graph_)[id];
  allocate(id);
  if (travels_as_codes(tensor) && array.type == tensor.type) {
    std::memcpy(bytes_[index(id)].data(), array.bytes.data(), array.bytes.size());
    return;
  }
  const Box whole = Box::whole(tensor.shape);
  const Codec& encoder = travels_as_codes(tensor) ? Codec(tensor.stored) : codec(id);
  encoder.encode(whole, declared_values(tensor, array).data(), Addressing::of(whole), (*this)[id]);
}

std::vector<Array> Ddr::outputs() {
  std::vector<Array> arrays;
  for (const Output& output : graph_->outputs) {
    const Tensor& tensor = (*graph_)[output.tensor];
    const Box whole = Box::whole(tensor.shape);
    Array& array = arrays.emplace_back(output.name, tensor.type, tensor.shape,
                                       std::string(packed_bytes(tensor.type, whole.elements()), '\0'));
    if (whole.empty()) continue;
    const Stored declared{reinterpret_cast<std::byte*>(array.bytes.data()), Addressing::of(whole)};
    if (travels_as_codes(tensor)) {
      copy_elements(tensor.type, whole, (*this)[output.tensor], declared);
      continue;
    }
    std::vector<double> values(whole.elements());
    codec(output.tensor).decode(whole, (*this)[output.tensor], values.data(), declared.addressing);
    Codec(tensor.type).encode(whole, values.data(), declared.addressing, declared);
  }
  return arrays;
}

}  // namespace hexfit
