#include "onnx/import/session.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <utility>

#include "base/interrupt.h"
#include "base/ranges.h"
#include "base/text.h"
#include "onnx/document/limits.h"
#include "onnx/import/translators.h"
#include "onnx/import/unread.h"

namespace hexfit {
namespace {

/// A file that does not import a domain is read by its newest rules.
constexpr int kNewestOpset = 1000;

/// Past a gap, a node's own translator may never see it. But the rules of deployment count on these operands.
void require_operands(const file::Node& node) {
  constexpr auto kOfNone = std::to_array<std::string_view>(
      {"Constant", "Loop", "Optional", "OptionalHasElement", "RandomNormal", "RandomUniform", "Scan", "SequenceEmpty"});
  constexpr auto kOfTwo = std::to_array<std::string_view>(
      {"Add", "Conv", "ConvTranspose", "DequantizeLinear", "Div", "MatMul", "Mul", "QuantizeLinear", "Sub"});
  const std::size_t count = contains(kOfTwo, node.op_type)                            ? 2
                            : node.domain.empty() && !contains(kOfNone, node.op_type) ? 1
                                                                                      : 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (i < node.inputs.size() && !node.inputs[i].empty()) continue;
    throw BadInput(fmt::format("its input {} is missing", i), "export the model again");
  }
  constexpr auto kOfOptionalResults =
      std::to_array<std::string_view>({"GRU", "If", "LSTM", "Loop", "RNN", "Scan", "SequenceMap", "Split"});
  const bool needs_result = count == 2 || (node.domain.empty() && !contains(kOfOptionalResults, node.op_type));
  if (needs_result && (node.outputs.empty() || node.outputs[0].empty()))
    throw BadInput("its output is missing", "export the model again");
}

/// Gives a variable a value until the end of the block.
template <typename T>
class Temporarily {
 public:
  Temporarily(T& variable, T value) : variable_(&variable), saved_(std::exchange(variable, std::move(value))) {}
  Temporarily(const Temporarily&) = delete;
  Temporarily& operator=(const Temporarily&) = delete;
  ~Temporarily() { *variable_ = std::move(saved_); }

 private:
  T* variable_;
  T saved_;
};

std::string type_of(const file::Node& node) { return qualified_name(node.domain, node.op_type); }

}  // namespace

Session::Session(const file::Model& file, Model& model, Symbols symbols, const ImportOptions& options)
    : file_(&file),
      model_(&model),
      symbols_(std::move(symbols)),
      builder_(model.graph),
      quantizer_(builder_),
      assumptions_(options.assumed),
      top_(file.graph, file.opsets),
      scope_(&top_) {}

void Session::define(const std::string& name, Value value, FileTensor::Origin origin) {
  if (value.record < 0) {
    value.record = static_cast<int>(records_.size());
    records_.push_back(record_tensor(name, value, builder_, *scope_, symbols_));
    records_.back().origin = origin;
  } else if (scope_ == &top_) {  // A function's result takes the name that its caller gives it.
    FileTensor& record = records_[value.record];
    if (std::exchange(record.inner, false)) record.name = name;
  }
  if (recoder_ && scope_ == &top_ && value.kind == Value::Kind::kTensor) {
    const std::pair plain(value.tensor, builder_[value.tensor].stored);
    value.tensor = recoder_(name, value.tensor);
    const DType stored = builder_[value.tensor].stored;
    if (std::pair(value.tensor, stored) != plain) records_[value.record].encoded = stored;
    if (const auto& grid = builder_[value.tensor].quantization; grid && grid->block == builder_.shape(value.tensor))
      records_[value.record].encoded_scale = grid->scale;
  }
  scope_->define(name, std::move(value));
}

void Session::add_weight(const file::Tensor& tensor, FileTensor::Origin origin) {
  count_step();
  builder_.set_layer({}, scope_->full_name(tensor.name));
  define(tensor.name,
         tensor.type
             ? Value::of(builder_.weight(scope_->full_name(tensor.name), tensor.shape, *tensor.type, tensor.constant))
             : Value::unsized(fmt::format("\"{}\" is not a numeric tensor", tensor.name)),
         origin);
}

Value Session::value(const std::string& name) const {
  if (name.empty()) return {};
  if (const Value* found = scope_->find(name)) return *found;
  throw BadInput(fmt::format("nothing in the model produces \"{}\"", printable(name)), "export the model again");
}

void Session::count_step() {
  throw_if_interrupted();
  if (++steps_ > kMaxNodes) throw OverLimit("nodes once functions are inlined and loops unrolled", kMaxNodes);
  if (std::ssize(model_->graph) > kMaxTensors) throw OverLimit("tensors", kMaxTensors);
}

std::vector<Value> Session::import_body(Scope inner, std::span<const Value> arguments) {
  count_step();
  const Temporarily<Scope*> entered(scope_, &inner);
  const file::Graph& body = inner.graph();
  RecordedBody& outer = *body_;
  RecordedBody own;
  const Temporarily<RecordedBody*> recording(body_, inner.is_subgraph() ? &own : body_);
  for (std::size_t i = 0; i < body.inputs.size(); ++i) {
    inner.define(body.inputs[i].name, i < arguments.size() ? arguments[i] : Value{});
  }
  for (const file::Tensor& initializer : body.initializers) add_weight(initializer);
  for (const file::Node& node : body.nodes) import_node(node);
  std::vector<Value> results = mapped(body.outputs, [&](const file::ValueInfo& output) { return value(output.name); });
  if (inner.is_subgraph()) outer.subgraphs[&body] = {std::move(own.nodes), mapped(results, &Value::record)};
  return results;
}

FileGraph Session::take_file_graph(const std::vector<std::string>& outputs) {
  return {std::move(records_), std::move(top_body_.nodes),
          mapped(outputs, [&](const std::string& name) { return value(name).record; })};
}

void Session::import_node(const file::Node& node) {
  count_step();
  try {
    if (node.references.empty()) {
      import_resolved(node);
    } else {
      import_resolved(scope_->resolved(node));
    }
  } catch (const Refusal&) {
    throw;
  } catch (const NodeError&) {
    throw;
  } catch (const BadInput& error) {
    throw NodeError(
        printable(fmt::format("node \"{}\" ({}): {}", scope_->full_name(node.name), type_of(node), error.what())),
        error.fix());
  }
}

void Session::import_resolved(const file::Node& node) {
  const Temporarily<std::vector<std::optional<Value>>> own(results_,
                                                           std::vector<std::optional<Value>>(node.outputs.size()));
  const std::size_t first_new = model_->graph.size();
  const std::vector<Value> inputs = mapped(node.inputs, [&](const std::string& name) { return value(name); });

  const bool built_in = translators().find(type_of(node)) != nullptr;
  // Outside the default domain, a name that the file defines need not mean what it does to us.
  const auto function = built_in && node.domain.empty()
                            ? file_->functions.end()
                            : file_->functions.find(file::function_key(node.domain, node.op_type, node.overload));
  if (function != file_->functions.end()) {
    const std::vector<Value> outputs = import_body(scope_->called(function->second, node), inputs);
    for (int i = 0; i < std::ssize(outputs); ++i) set_result(i, outputs[i]);
    bind_results(node, first_new);
    return;
  }

  if (built_in) require_operands(node);
  const std::size_t gaps = model_->missing.size();
  const Value* unsized = find_by(inputs, Value::Kind::kUnsized, &Value::kind);
  if (!built_in) {
    model_->unknown_ops.push_back(type_of(node));
    report(node, "unknown_op", "hexfit does not know this operator, so its work is left out",
           "export the model with standard operators, or plan around it with --from and --to");
    give_up(node, false);
  } else if (unsized != nullptr) {
    if (!unsized->cause.empty()) report(node, "unsupported", unsized->cause, "plan around it with --from and --to");
    give_up(node, true);
  } else {
    translate(node, inputs);
  }
  for (std::optional<Value>& result : results_) {
    if (result) result->record = -1;  // It is this node's, even if a branch or an operand holds the same values.
  }
  bind_results(node, first_new);
  add_source(node, inputs);
  record_node(node, scope_->opset(node.domain).value_or(kNewestOpset), inputs, *scope_, *body_);
  body_->nodes.back().decided = model_->missing.size() == gaps;
}

void Session::translate(const file::Node& node, const std::vector<Value>& inputs) {
  auto tensors = mapped(inputs, [](const Value& input) {
    return input.kind == Value::Kind::kTensor ? std::optional(input.tensor) : std::nullopt;
  });
  builder_.set_layer(scope_->full_name(node.name),
                     scope_->full_name(node.outputs.empty() ? node.name : node.outputs[0]));
  NodeContext context(*this, node, scope_->opset(node.domain).value_or(kNewestOpset), std::move(tensors));
  try {
    (*translators().find(type_of(node)))(context);
    for (int i = 0; i < context.output_count(); ++i) {
      if (const std::optional<TensorId> output = context.outputs()[i]) set_result(i, Value::of(*output));
    }
    // A node that only has a stand-in reads little, and is named already.
    const bool is_named = !model_->missing.empty() && model_->missing.back().node == scope_->full_name(node.name);
    if (const std::vector<std::string> unread = unread_parts(context); !unread.empty() && !is_named) {
      report(node, "unread",
             fmt::format("hexfit does not read {}, which may change its result", fmt::join(unread, " or ")),
             "export the model without it, as an older opset may; or plan around the node with --from and --to");
    }
  } catch (const Refusal&) {
    throw;
  } catch (const Unsupported& error) {
    report(node, error.fix().find("--assume") == std::string::npos ? "unsupported" : "data_dependent", error.what(),
           error.fix());
    give_up(node, false);
  } catch (const BadInput& error) {
    // Past a gap some shapes are our guesses, so a mismatch does not show that the file is at fault.
    if (model_->missing.empty()) throw;
    report(node, "unsized", fmt::format("it cannot be sized after the gap before it: {}", error.what()),
           "close that gap, or plan around it with --from and --to");
    give_up(node, false);
  }
}

void Session::set_result(int index, Value value) {
  if (index < std::ssize(results_)) results_[index] = std::move(value);
}

void Session::bind_results(const file::Node& node, std::size_t first_new) {
  for (std::size_t i = node.outputs.size(); i-- > 0;) {
    const std::string& name = node.outputs[i];
    if (name.empty()) continue;
    Value result = results_[i].value_or(Value::unsized(
        fmt::format("it reads output {} of a {} node, which hexfit does not compute", i, type_of(node))));
    if (result.kind == Value::Kind::kTensor && index(result.tensor) >= first_new) {
      model_->graph[result.tensor].name = scope_->full_name(name);
    }
    define(name, std::move(result));
  }
}

void Session::add_source(const file::Node& node, const std::vector<Value>& inputs) {
  const auto port = [&](const std::string& name, const Value& value, std::vector<Port>& ports) {
    if (value.kind != Value::Kind::kTensor) return false;
    const Tensor& tensor = builder_[value.tensor];
    ports.push_back({scope_->full_name(name), tensor.type, tensor.shape});
    return tensor.role != Role::kWeight;
  };
  const bool folded_branch = node.graphs.size() > 1 && model_->missing.empty();
  if (folded_branch) return;
  SourceNode source{.name = scope_->full_name(node.name), .op_type = type_of(node)};
  bool on_device = false;
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (!results_[i]) continue;
    on_device =
        port(node.outputs[i], *results_[i], source.outputs) || on_device || results_[i]->kind == Value::Kind::kUnsized;
  }
  if (!on_device) return;
  for (std::size_t i = 0; i < inputs.size(); ++i) port(node.inputs[i], inputs[i], source.inputs);
  model_->source->push_back(std::move(source));
}

Session::Mark Session::mark() const {
  return {.tensors = model_->graph.size(),
          .outputs = model_->graph.outputs.size(),
          .source = model_->source->size(),
          .missing = model_->missing.size(),
          .unknown_ops = model_->unknown_ops.size(),
          .skipped = skipped_,
          .macs = macs()};
}

void Session::go_back(const Mark& mark) {
  // The tensors stay, so that ids stay valid, and are dropped later as unread. Inputs never are, so none may be one.
  for (std::size_t i = mark.tensors; i < model_->graph.size(); ++i) {
    Tensor& tensor = model_->graph.tensors[i];
    if (tensor.role != Role::kInput) continue;
    tensor.role = Role::kWeight;
    tensor.constant = absent_constant("a tensor of a branch that was not taken has no values");
  }
  model_->graph.outputs.resize(mark.outputs);
  model_->source->resize(mark.source);
  model_->missing.resize(mark.missing);
  model_->unknown_ops.resize(mark.unknown_ops);
  skipped_ = mark.skipped;
  macs_ = mark.macs - builder_.macs();
}

}  // namespace hexfit
