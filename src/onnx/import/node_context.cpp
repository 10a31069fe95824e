#include "onnx/import/node_context.h"

#include <fmt/format.h>

#include <utility>

#include "base/ranges.h"
#include "base/text.h"
#include "ir/constants.h"
#include "onnx/document/limits.h"
#include "onnx/import/session.h"

namespace hexfit {

int checked_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) throw BadInput(fmt::format("a tensor of rank {} has no axis {}", rank, axis));
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

NodeContext::NodeContext(Session& session, const file::Node& node, int opset,
                         std::vector<std::optional<TensorId>> inputs)
    : session_(&session),
      node_(&node),
      opset_(opset),
      inputs_(std::move(inputs)),
      outputs_(node.outputs.size()),
      read_inputs_(inputs_.size()) {}

Builder& NodeContext::builder() const { return session_->builder(); }
const std::string& NodeContext::op_type() const { return node_->op_type; }
const std::string& NodeContext::name() const { return node_->name; }

const Attributes& NodeContext::read(std::string_view name) const {
  const auto record = [&](const auto& entries) {
    for (const auto& entry : entries) {
      if (entry.first == name && !has_read(name)) read_attributes_.emplace_back(entry.first);
    }
  };
  record(node_->attributes.entries());
  record(node_->tensors);
  record(node_->graphs);
  return node_->attributes;
}

void NodeContext::ignore(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) read(name);
}

void NodeContext::ignore_input(int index) const {
  if (index < input_count()) read_inputs_[index] = true;
}

Attributes NodeContext::attributes(std::initializer_list<std::string_view> names) const {
  ignore(names);
  Attributes chosen;
  for (const auto& [name, value] : node_->attributes.entries()) {
    if (contains(names, name)) chosen.set(name, value);
  }
  return chosen;
}

const file::Graph& NodeContext::graph(std::string_view name) const {
  read(name);
  const auto* graph = file::find_named(node_->graphs, name);
  if (graph == nullptr) throw BadInput(fmt::format("it lacks its {}", name));
  return **graph;
}

std::int64_t NodeContext::integer(std::string_view name) const {
  if (!has(name)) throw BadInput(fmt::format("it lacks the attribute \"{}\"", name));
  return integer(name, 0);
}

bool NodeContext::flag(std::string_view name) const {
  const std::int64_t value = integer(name, 0);
  if (value != 0 && value != 1)
    throw Unsupported(fmt::format("its {} is {}, on which runtimes do not agree", name, value), "make it 0 or 1");
  return value == 1;
}

std::string NodeContext::choice(std::string_view name, std::initializer_list<std::string_view> options) const {
  std::string value = text(name, *options.begin());
  if (!contains(options, value)) throw BadInput(fmt::format("its {} cannot be \"{}\"", name, printable(value)));
  return value;
}

std::optional<TensorId> NodeContext::tensor(std::string_view name) const {
  read(name);
  const file::Tensor* tensor = file::find_named(node_->tensors, name);
  if (tensor == nullptr) return std::nullopt;
  if (!tensor->type) throw Unsupported(fmt::format("its attribute \"{}\" is not a numeric tensor", name));
  return builder().weight({}, tensor->shape, *tensor->type, tensor->constant);
}

std::optional<DType> NodeContext::dtype(std::string_view name) const {
  const std::int64_t number = integer(name, 0);
  const std::optional<DType> type = file::dtype_of(number);
  if (number != 0 && !type)
    throw Unsupported(fmt::format("ONNX's element type {} is not one that an NPU holds", number));
  return type;
}

TensorId NodeContext::input(int index) const {
  if (!has_input(index)) throw BadInput(fmt::format("it needs a tensor as input {}", index));
  read_inputs_[index] = true;
  return *inputs_[index];
}

Value NodeContext::value(int index) const {
  ignore_input(index);
  return index < input_count() ? session_->value(node_->inputs[index]) : Value{};
}

std::vector<TensorId> NodeContext::inputs(int required, int count) const {
  std::vector<TensorId> given;
  for (int i = 0; i < required || (i < count && has_input(i)); ++i) given.push_back(input(i));
  return given;
}

Dims NodeContext::shape(int index, int least_rank, int most_rank) const {
  const Dims result = shape(index);
  if (result.size() < least_rank || result.size() > most_rank) {
    throw BadInput(fmt::format("input {} has the shape {}, where a rank of at {} {} is needed", index,
                               to_string(result), result.size() < least_rank ? "least" : "most",
                               result.size() < least_rank ? least_rank : most_rank));
  }
  return result;
}

std::optional<Unsupported> NodeContext::why_unknown(int index) const {
  const TensorId id = input(index);
  const Assumptions::Traced traced = session_->assumptions().values_of(builder(), id);
  if (traced.values) return std::nullopt;
  const Tensor& tensor = builder()[id];
  if (tensor.role == Role::kWeight) {
    const bool absent = !tensor.constant->available();
    return Unsupported(fmt::format("its shape turns on the weight \"{}\", which is {}", tensor.name,
                                   absent ? "absent" : "too large to read"),
                       absent ? "put the model's external data beside it" : "");
  }
  return Unsupported(fmt::format("its shape turns on the values of \"{}\", which depend on the data", tensor.name),
                     traced.wanted.empty()
                         ? "export it with that input constant, or plan around it with --from and --to"
                         : assume_advice(traced.wanted));
}

NodeContext::Reals NodeContext::known_reals(int index) const {
  std::optional<Patch> known = session_->assumptions().values_of(builder(), input(index)).values;
  if (!known) throw Unsupported(*why_unknown(index));
  return std::move(known->values);
}

NodeContext::Ints NodeContext::known_ints(int index) const { return mapped(known_reals(index), to_int64); }

void NodeContext::require_one_value(int index) const {
  if (shape(index).product() != 1) {
    throw BadInput(fmt::format("input {} has the shape {}, where one value is needed", index, to_string(shape(index))));
  }
}

double NodeContext::known_real(int index) const {
  require_one_value(index);
  return known_reals(index)[0];
}

std::int64_t NodeContext::known_int(int index) const { return to_int64(known_real(index)); }

std::optional<NodeContext::Ints> NodeContext::ints_from(std::string_view attribute, int index) const {
  if (has_input(index)) return known_ints(index);
  return has(attribute) ? std::optional(ints(attribute)) : std::nullopt;
}

int NodeContext::output_count() const { return static_cast<int>(outputs_.size()); }

bool NodeContext::wants_output(int index) const { return index < output_count() && !node_->outputs[index].empty(); }

void NodeContext::set_output(int index, TensorId tensor) {
  if (wants_output(index)) outputs_[index] = tensor;
}

void NodeContext::emit(std::string_view kind, Attributes attributes, std::vector<TensorId> inputs,
                       std::optional<DType> type) {
  set_output(0, builder().apply(kind, std::move(attributes), std::move(inputs), type));
}

std::int64_t NodeContext::data_dependent_length(std::string_view what, std::optional<std::int64_t> bound) const {
  const std::string name = session_->length_name(*node_);
  if (const std::optional<std::int64_t> assumed = session_->assumptions().take(name)) {
    if (*assumed >= 0 && *assumed <= bound.value_or(kMaxElements)) return *assumed;
    throw Refusal(fmt::format("{} is out of range: {} lies between 0 and {}",
                              option_text("--assume", name, std::to_string(*assumed)), what,
                              bound.value_or(kMaxElements)));
  }
  if (!bound) throw Unsupported(fmt::format("{} depends on the data", what), assume_advice({name}));
  session_->report(*node_, "data_dependent",
                   fmt::format("{} depends on the data; it is sized at its upper bound, {}", what, *bound),
                   "add " + option_text("--assume", name, std::to_string(*bound)) + " or a lower number");
  return *bound;
}

void NodeContext::note(std::string sentence) const {
  std::vector<std::string>& notes = session_->model().notes;
  if (!contains(notes, sentence)) notes.push_back(std::move(sentence));
}

void NodeContext::warn(std::string code, std::string message, std::string fix) const {
  std::vector<Warning>& warnings = session_->model().warnings;
  if (find_by(warnings, code, &Warning::code) != nullptr) return;
  warnings.push_back({std::move(code), session_->scope().full_name(name()), std::move(message), std::move(fix)});
}

void NodeContext::add_macs(double macs) const { session_->add_macs(macs); }

}  // namespace hexfit
