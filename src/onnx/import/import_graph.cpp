#include "onnx/import/import_graph.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"
#include "ir/constants.h"
#include "onnx/document/topology.h"
#include "onnx/import/encodings.h"
#include "onnx/import/session.h"

namespace hexfit {
namespace {

constexpr int kLatestKnownOpset = 29;

bool is_fixed(const file::ValueInfo& info) {
  return info.shape && std::ranges::all_of(*info.shape, [](const auto& dim) { return dim.value >= 0; });
}

/// The tensors of --from, as the nodes before them compute them; nothing where those cannot be imported.
std::vector<Port> upstream_ports(const file::Model& file, ImportOptions options) {
  options.to = std::exchange(options.from, {});
  std::erase_if(options.shapes, [&](const auto& entry) { return contains(options.to, entry.first); });
  options.assumed.clear();
  options.encodings.clear();
  try {
    Model before = import_graph(file, options);
    return before.missing.empty() ? std::move(before.outputs) : std::vector<Port>{};
  } catch (const BadInput&) {
    return {};
  }
}

/// A tensor of --from need not be declared. With nothing else to go by it is float32, and needs --shape.
void complete_cut_inputs(const file::Model& file, const ImportOptions& options, std::vector<file::ValueInfo>& inputs) {
  const auto is_open = [&](const file::ValueInfo& input) {
    return contains(options.from, input.name) && !(input.type && is_fixed(input));
  };
  if (std::ranges::none_of(inputs, is_open)) return;
  for (const Port& port : upstream_ports(file, options)) {
    const bool given = file::find_named(options.shapes, port.name) != nullptr;
    for (file::ValueInfo& input : inputs) {
      if (input.name != port.name || !is_open(input)) continue;
      input.type = port.type;
      if (given) continue;
      input.shape.emplace();
      for (const std::int64_t extent : port.shape) input.shape->push_back({extent, {}});
    }
  }
}

void add_inputs(Session& session, const std::vector<file::ValueInfo>& inputs, const Binding& binding) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Port port{inputs[i].name, inputs[i].type.value_or(DType::kFloat32), binding.shapes[i]};
    with_context([&] { return "the input \"" + printable(port.name) + '"'; }, [&] { checked_elements(port.shape); });
    session.model().inputs.push_back(port);
    session.builder().set_layer(port.name, port.name);
    session.define(port.name, Value::of(session.builder().input(port.name, port.shape, port.type)),
                   FileTensor::Origin::kInput);
  }
}

/// A part of a model is written without its weights among the inputs.
void add_weights(Session& session, const file::Model& file, const file::Selection& part, bool whole) {
  std::set<std::string_view> listed;
  if (whole && file.inputs_replace_weights) {
    for (const file::ValueInfo& input : file.graph.inputs) listed.insert(input.name);
  }
  for (const file::Tensor* weight : part.initializers) {
    session.add_weight(*weight,
                       listed.contains(weight->name) ? FileTensor::Origin::kListedWeight : FileTensor::Origin::kWeight);
  }
}

/// The model's own outputs come first, then the tensors that leave the graph at a gap. A sequence is one output for
/// each of its tensors.
void add_outputs(Session& session, const std::vector<std::string>& names) {
  Model& model = session.model();
  const std::vector<Output> cuts = std::exchange(model.graph.outputs, {});
  std::set<TensorId> listed;
  const auto add = [&](const std::string& name, TensorId tensor) {
    model.graph.outputs.push_back({name, tensor});
    model.outputs.push_back({name, model.graph[tensor].type, model.graph[tensor].shape});
    listed.insert(tensor);
  };
  for (const std::string& name : names) {
    const Value value = session.value(name);
    if (value.kind == Value::Kind::kTensor) add(name, value.tensor);
    for (std::size_t i = 0; value.items && i < value.items->size(); ++i)
      add(fmt::format("{}[{}]", name, i), (*value.items)[i]);
    if (!value.cause.empty()) {
      model.missing.push_back({"unsupported", name, printable(fmt::format("the output is left out: {}", value.cause)),
                               "choose the outputs that are numeric tensors with --to"});
    }
  }
  for (const Output& cut : cuts) {
    if (listed.insert(cut.tensor).second) model.graph.outputs.push_back({model.graph[cut.tensor].name, cut.tensor});
  }
}

/// Where several lengths are open, one line that holds all their options.
void note_options(Model& model) {
  constexpr std::string_view kAdvice = "add --assume ";
  std::vector<std::string_view> options;
  std::set<std::string_view> seen;
  for (const Warning& gap : model.missing) {
    if (!gap.fix.starts_with(kAdvice)) continue;
    const std::string_view words = std::string_view(gap.fix).substr(0, gap.fix.rfind(" or a lower")).substr(4);
    if (seen.insert(words).second) options.push_back(words);
  }
  if (options.size() > 1)
    model.notes.push_back(fmt::format("To fix every open length, add {}", fmt::join(options, " ")));
}

void add_notes(Session& session, const Binding& binding) {
  Model& model = session.model();
  note_options(model);
  for (const std::string& batch : binding.batches) {
    model.notes.push_back(fmt::format("The dimension \"{}\" is taken to be a batch of 1; {} changes that.",
                                      printable(batch), option_text("--dim", batch)));
  }
  const auto assumed = mapped(session.assumptions().used(), [](const auto& entry) {
    return fmt::format("{}={}", printable(entry.first), entry.second);
  });
  if (!assumed.empty()) {
    model.notes.push_back(fmt::format("The answer holds only for data that gives {}.", fmt::join(assumed, ", ")));
  }
  if (session.skipped_nodes() > 0) {
    model.notes.push_back(
        fmt::format("Nodes left out because they follow what is missing: {}.", session.skipped_nodes()));
  }
}

void check_assumptions_used(Session& session) {
  Model& model = session.model();
  for (const std::string& name : session.assumptions().unused()) {
    const std::string message =
        fmt::format("--assume: no length that depends on the data is called \"{}\"", printable(name));
    const std::string fix = "use the names that an incomplete answer prints";
    if (model.missing.empty()) throw BadInput(message, fix);
    model.warnings.push_back({"unused_assumption", {}, message, fix});
  }
}

void add_totals(Session& session, const file::Selection& part) {
  Model& model = session.model();
  double bytes = 0;
  for (const file::Tensor* weight : part.initializers) {
    if (weight->type) bytes += static_cast<double>(packed_bytes(*weight->type, weight->shape.product()));
  }
  model.weight_bytes = to_int64(bytes);
  model.macs = to_int64(session.macs());
  sort_unique(model.unknown_ops);
  const auto is_weight_matrix = [](const Tensor& tensor) {
    return tensor.role == Role::kWeight && is_float(tensor.type) && tensor.shape.size() > 1 &&
           tensor.shape.product() > 1;
  };
  if (model.macs > 0 && part.initializers.empty() && std::ranges::none_of(model.graph.tensors, is_weight_matrix)) {
    model.notes.emplace_back("The model stores no weights: any that it takes as inputs are counted as inputs.");
  }
}

Encodings read_encodings(const std::string& path) {
  const std::string text = read_text(path);
  return naming_file(path, [&] { return parse_encodings(text); });
}

void import_nodes(Session& session, const file::Selection& part, const ImportOptions& options, const Binding& binding) {
  const auto cuts = mapped(options.from, [&](const std::string& name) { return std::pair(name, session.value(name)); });
  try {
    for (const file::Node* node : part.nodes) {
      session.import_node(*node);
      // A node that is needed for another of its outputs does not replace a tensor of --from.
      for (const auto& [name, value] : cuts) session.scope().define(name, value);
    }
  } catch (const NodeError& error) {
    if (!error.fix().empty()) throw;
    if (!binding.batches.empty()) {
      throw BadInput(error.what(),
                     fmt::format("\"{}\" was taken to be a batch of 1; if it is none, add {}",
                                 printable(binding.batches[0]), option_text("--dim", binding.batches[0])));
    }
    const bool bound = !options.dims.empty() || !options.shapes.empty() || options.context;
    throw BadInput(error.what(), bound ? "check that the dimensions you bound suit the model and each other"
                                       : "check that ONNX Runtime can run the model, and export it again if not");
  }
}

}  // namespace

Model import_graph(const file::Model& file, const ImportOptions& options) {
  file::Selection part = file::select(file.graph, options.from, options.to);
  complete_cut_inputs(file, options, part.inputs);
  const auto numeric = filtered(part.inputs, [](const file::ValueInfo& input) { return input.foreign.empty(); });
  const bool whole = options.from.empty() && options.to.empty();
  const Binding binding = bind_dimensions(numeric, whole ? numeric : file.graph.inputs, options);

  Model model{.hash = file.hash,
              .nodes = whole ? std::ssize(file.graph.nodes) : std::ssize(part.nodes),
              .context = binding.context,
              .chunk = binding.chunk};
  model.graph.tensors.reserve(part.initializers.size() + 2 * part.nodes.size());
  Session session(file, model, binding.symbols, options);
  session.assumptions().require_exact(options.exact);
  if (!options.encodings.empty()) apply_encodings(read_encodings(options.encodings), file.graph, session);
  for (const file::ValueInfo& input : part.inputs) {
    if (input.foreign.empty()) continue;
    session.define(input.name, Value::unsized(fmt::format("the input \"{}\" is {}", input.name, input.foreign)),
                   FileTensor::Origin::kInput);
  }
  add_inputs(session, numeric, binding);
  add_weights(session, file, part, whole);
  import_nodes(session, part, options, binding);
  add_outputs(session, part.outputs);
  add_notes(session, binding);
  if (const auto opset = file.opsets.find(""); opset != file.opsets.end() && opset->second > kLatestKnownOpset) {
    model.notes.push_back(
        fmt::format("The file's opset, {}, is newer than hexfit knows; its operators are read as in opset {}.",
                    opset->second, kLatestKnownOpset));
  }
  if (!options.spare_assumptions) check_assumptions_used(session);
  model.file_graph = std::make_shared<FileGraph>(session.take_file_graph(part.outputs));
  model.graph = fold_storage(std::move(model.graph));
  add_totals(session, part);
  return model;
}

}  // namespace hexfit
