#include "onnx/import/node_context.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/constants.h"
#include "onnx/document/limits.h"
#include "onnx/import/session.h"

namespace hexfit {

Attributes::Ints to_ints(const Dims& dims) { return {dims.begin(), dims.end()}; }

Dims broadcast_shape(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  const Dims& other = a.size() >= b.size() ? b : a;
  for (int axis = 0; axis < other.size(); ++axis) {
    std::int64_t& extent = result[result.size() - other.size() + axis];
    if (extent == 1) extent = other[axis];
    if (other[axis] != 1 && other[axis] != extent) {
      throw BadInput(fmt::format("the shapes {} and {} do not broadcast", to_string(a), to_string(b)));
    }
  }
  return result;
}

int checked_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) throw BadInput(fmt::format("a tensor of rank {} has no axis {}", rank, axis));
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

NodeContext::NodeContext(Session& session, const file::Node& node, int opset,
                         std::vector<std::optional<TensorId>> inputs)
    : session_(&session), node_(&node), opset_(opset), inputs_(std::move(inputs)), outputs_(node.outputs.size()) {}

Builder& NodeContext::builder() const { return session_->builder(); }
const std::string& NodeContext::op_type() const { return node_->op_type; }
const std::string& NodeContext::name() const { return node_->name; }
const Attributes& NodeContext::attributes() const { return node_->attributes; }

std::int64_t NodeContext::integer(std::string_view name, std::int64_t otherwise) const {
  return attributes().integer(name, otherwise);
}

std::int64_t NodeContext::integer(std::string_view name) const {
  if (!attributes().has(name)) throw BadInput(fmt::format("it lacks the attribute \"{}\"", name));
  return integer(name, 0);
}

double NodeContext::real(std::string_view name, double otherwise) const { return attributes().real(name, otherwise); }

std::string NodeContext::text(std::string_view name, std::string_view otherwise) const {
  return attributes().text(name, otherwise);
}

NodeContext::Ints NodeContext::ints(std::string_view name, Ints otherwise) const {
  return attributes().ints(name, std::move(otherwise));
}

std::optional<TensorId> NodeContext::tensor(std::string_view name) const {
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
  return *inputs_[index];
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

NodeContext::Reals NodeContext::known_reals(int index) const {
  const TensorId id = input(index);
  Assumptions::Outcome outcome = session_->assumptions().values_of(builder(), id);
  if (outcome.values) return std::move(outcome.values->values);
  const Tensor& tensor = builder()[id];
  if (tensor.role == Role::kWeight) {
    const bool absent = !tensor.constant->available();
    throw Unsupported(fmt::format("its shape turns on the weight \"{}\", which is {}", tensor.name,
                                  absent ? "absent" : "too large to read"),
                      absent ? "put the model's external data beside it" : "");
  }
  throw Unsupported(fmt::format("its shape turns on the values of \"{}\", which depend on the data", tensor.name),
                    outcome.wanted.empty()
                        ? "export it with that input constant, or plan around it with --from and --to"
                        : assume_advice(outcome.wanted));
}

NodeContext::Ints NodeContext::known_ints(int index) const {
  Ints result;
  for (const double value : known_reals(index)) result.push_back(to_int64(value));
  return result;
}

double NodeContext::known_real(int index) const {
  if (shape(index).product() != 1) {
    throw BadInput(fmt::format("input {} has the shape {}, where one value is needed", index, to_string(shape(index))));
  }
  return known_reals(index)[0];
}

std::int64_t NodeContext::known_int(int index) const { return to_int64(known_real(index)); }

std::optional<NodeContext::Ints> NodeContext::ints_from(std::string_view attribute, int index) const {
  if (has_input(index)) return known_ints(index);
  return attributes().has(attribute) ? std::optional(ints(attribute)) : std::nullopt;
}

int NodeContext::output_count() const { return static_cast<int>(outputs_.size()); }

bool NodeContext::wants_output(int index) const { return index < output_count() && !node_->outputs[index].empty(); }

void NodeContext::set_output(int index, TensorId tensor) {
  if (wants_output(index)) outputs_[index] = tensor;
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
  if (std::find(notes.begin(), notes.end(), sentence) == notes.end()) notes.push_back(std::move(sentence));
}

void NodeContext::warn(std::string code, std::string message, std::string fix) const {
  std::vector<Warning>& warnings = session_->model().warnings;
  if (std::any_of(warnings.begin(), warnings.end(), [&](const Warning& other) { return other.code == code; })) return;
  warnings.push_back({std::move(code), session_->scope().full_name(name()), std::move(message), std::move(fix)});
}

void NodeContext::add_macs(double macs) const { session_->add_macs(macs); }

}  // namespace hexfit
