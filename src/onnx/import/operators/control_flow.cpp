// If is folded, and Loop and Scan are unrolled, once shapes decide them.
#include <fmt/format.h>

#include <algorithm>

#include "base/ranges.h"
#include "onnx/document/limits.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/delta_rule.h"
#include "onnx/import/operators/families.h"
#include "onnx/import/session.h"

namespace hexfit {
namespace {

using Values = std::vector<Value>;

Values inputs_of(const NodeContext& node, int first, int last) {
  Values values;
  for (int i = first; i < last; ++i) values.push_back(node.value(i));
  return values;
}

/// After a body's nodes, new tensors belong to this node again.
void resume_layer(const NodeContext& node) {
  const std::string name = node.session().scope().full_name(node.name());
  node.builder().set_layer(name, name);
}

void set_results(NodeContext& node, const Values& values) {
  for (int i = 0; i < std::ssize(values); ++i) node.session().set_result(i, values[i]);
}

bool all_sized(const Values& values) { return find_by(values, Value::Kind::kUnsized, &Value::kind) == nullptr; }

TensorId tensor_of(const Value& value) {
  expect(value.kind == Value::Kind::kTensor, "its body gives no tensor where one is needed");
  return value.tensor;
}

Values import_branch(NodeContext& node, bool condition) {
  Session& session = node.session();
  return session.import_body(session.scope().nested(node.graph(condition ? "then_branch" : "else_branch"), {}), {});
}

/// How much a branch does, or nothing if it does not suit the bound dimensions.
std::optional<std::pair<double, std::size_t>> try_branch(NodeContext& node, bool condition) {
  Session& session = node.session();
  const Session::Mark start = session.mark();
  std::optional<std::pair<double, std::size_t>> work;
  try {
    if (all_sized(import_branch(node, condition)))
      work = {session.macs() - start.macs, session.mark().source - start.source};
  } catch (const NodeError&) {
    work.reset();
  }
  session.go_back(start);
  return work;
}

/// Branches that compute nothing and only name tensors of the same shapes are a selection, whatever the condition.
bool select_between_branches(NodeContext& node) {
  Builder& b = node.builder();
  const Session::Mark start = node.session().mark();
  const Values chosen = import_branch(node, true);
  const Values other = import_branch(node, false);
  const auto alike = [&](const Value& x, const Value& y) {
    return x.kind == Value::Kind::kTensor && y.kind == Value::Kind::kTensor && b.shape(x.tensor) == b.shape(y.tensor);
  };
  const auto is_weight = [](const Tensor& tensor) { return tensor.role == Role::kWeight; };
  const std::vector<Tensor>& tensors = b.graph().tensors;
  const bool selects =
      std::equal(chosen.begin(), chosen.end(), other.begin(), other.end(), alike) &&
      std::all_of(tensors.begin() + static_cast<std::ptrdiff_t>(start.tensors), tensors.end(), is_weight);
  node.session().go_back(start);
  if (!selects) return false;
  resume_layer(node);
  const TensorId condition = b.reshape(node.input(0), {});
  for (int i = 0; i < std::ssize(chosen); ++i) {
    node.set_output(i, b.call("Where", {condition, chosen[i].tensor, other[i].tensor}, b.type(chosen[i].tensor)));
  }
  return true;
}

void branch(NodeContext& node) {
  node.require_one_value(0);
  node.ignore({"then_branch", "else_branch"});  // The one that is not taken.
  const std::optional<Unsupported> undecided = node.why_unknown(0);
  if (!undecided) {
    const bool condition = node.known_real(0) != 0;
    // A runtime does not know what --assume says. It takes an If only with one result, and then runs both branches.
    if (node.builder()[node.input(0)].role != Role::kWeight && node.output_count() == 1) try_branch(node, !condition);
    return set_results(node, import_branch(node, condition));
  }

  Session& session = node.session();
  const auto then_work = try_branch(node, true);
  const auto else_work = try_branch(node, false);
  const bool idle = then_work && else_work && then_work->first == 0 && else_work->first == 0;
  if (idle && select_between_branches(node)) return;
  const std::vector<std::string> roots = session.assumptions().values_of(node.builder(), node.input(0)).wanted;
  const std::string cause =
      fmt::format("the branch taken turns on the value of \"{}\"", roots.empty() ? node.node().inputs[0] : roots[0]);
  if (!then_work && !else_work) throw Unsupported(cause + ", and neither can be sized", undecided->fix());
  const bool condition = then_work >= else_work;
  session.report(node.node(), "data_dependent",
                 fmt::format("{}; the answer is for its {} branch, {}", cause, condition ? "then" : "else",
                             then_work && else_work ? "which does more work" : "as only that suits these dimensions"),
                 undecided->fix());
  set_results(node, import_branch(node, condition));
}

/// One trip of a body. If it leaves a result unsized, the whole loop is given up.
Values import_trip(NodeContext& node, std::int64_t trip, const Values& arguments, const Session::Mark& start) {
  if (trip >= kMaxTrips) throw OverLimit("trips in a loop", kMaxTrips);
  Session& session = node.session();
  const std::size_t listed = session.model().source->size();
  std::vector<Warning>& missing = session.model().missing;
  const std::size_t named = missing.size();
  const std::string prefix = fmt::format("{}/{}/", node.name(), trip);
  Values results = session.import_body(session.scope().nested(node.graph("body"), prefix), arguments);
  if (trip > 0) session.model().source->resize(listed);  // The file has each node of the body once.
  const auto is_repeated = [&](const Warning& gap) {
    const auto earlier = std::span(missing).first(named).subspan(start.missing);
    return gap.code == "unread" && std::ranges::find(earlier, gap.message, &Warning::message) != earlier.end();
  };
  missing.erase(std::remove_if(missing.begin() + static_cast<std::ptrdiff_t>(named), missing.end(), is_repeated),
                missing.end());
  if (all_sized(results)) return results;
  const Warning gap =
      missing.size() > start.missing ? missing[start.missing] : Warning{.message = "it reads what is missing"};
  session.go_back(start);
  throw Unsupported(
      fmt::format("its body cannot be sized{}: {}", gap.node.empty() ? "" : " at \"" + gap.node + "\"", gap.message),
      gap.fix);
}

/// Refuses at once what would take seconds to reach a limit, going by the second trip: the first may set things up.
void check_projected_limits(const NodeContext& node, std::int64_t trips, std::size_t tensors_before) {
  if (trips > kMaxTrips) throw OverLimit("trips in a loop", kMaxTrips);
  const auto each = static_cast<std::int64_t>(node.builder().graph().size() - tensors_before);
  if (each * (trips - 1) > kMaxTensors) throw OverLimit("tensors", kMaxTensors);
}

/// What the trips give for each scan output, to be stacked at the end.
class ScanOutputs {
 public:
  ScanOutputs(const file::Graph& body, std::size_t first) : body_(&body), first_(first) {
    expect(body.outputs.size() >= first, "its body has too few outputs");
    parts_.resize(body.outputs.size() - first);
  }

  void add(const Values& results) {
    for (std::size_t i = 0; i < parts_.size(); ++i) parts_[i].push_back(tensor_of(results[first_ + i]));
  }

  void append_to(Values& outputs, NodeContext& node) {
    Builder& b = node.builder();
    resume_layer(node);
    NodeContext::Ints axes = node.ints("scan_output_axes");
    NodeContext::Ints reversed = node.ints("scan_output_directions");
    axes.resize(parts_.size());
    reversed.resize(parts_.size());
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (reversed[i] != 0) std::ranges::reverse(parts_[i]);
      outputs.push_back(
          Value::of(parts_[i].empty() ? no_trips(b, body_->outputs[first_ + i]) : stack(b, parts_[i], axes[i])));
    }
  }

 private:
  static TensorId no_trips(Builder& b, const file::ValueInfo& declared) {
    Dims shape{0};
    for (const file::Dim& dim : declared.shape.value_or(std::vector<file::Dim>{}))
      shape.push_back(std::max<std::int64_t>(dim.value, 0));
    return b.literal(shape, declared.type.value_or(DType::kFloat32), {});
  }

  const file::Graph* body_;
  std::size_t first_;
  std::vector<std::vector<TensorId>> parts_;
};

void loop(NodeContext& node) {
  Session& session = node.session();
  Builder& b = node.builder();
  const Session::Mark start = session.mark();
  const std::optional<std::int64_t> most = node.has_input(0) ? std::optional(node.known_int(0)) : std::nullopt;
  std::optional<std::int64_t> trips;  // Set once the condition turns out to depend on the data.
  Values carried = inputs_of(node, 2, node.input_count());
  ScanOutputs scan_outputs(node.graph("body"), carried.size() + 1);
  std::optional<TensorId> condition = optional_input(node, 1);
  // The trip's number and the condition are scalars, unless the body declares them with one axis.
  const auto declared_shape = [&inputs = node.graph("body").inputs](std::size_t i) {
    return i < inputs.size() && inputs[i].shape && !inputs[i].shape->empty() ? Dims{1} : Dims{};
  };
  const auto goes_on = [&](std::int64_t trip) {
    if (most && trip >= *most) return false;
    if (!trips && condition) {
      const std::shared_ptr<const Patch> known = b.known(*condition);
      if (known && !known->values.empty()) return known->values[0] != 0;
      trips = node.data_dependent_length("the number of trips", most && *most <= kMaxTrips ? most : std::nullopt);
    }
    return !trips || trip < *trips;
  };
  for (std::int64_t trip = 0; goes_on(trip); ++trip) {
    const std::size_t tensors_before = b.graph().size();
    Values arguments{Value::of(int_literal(b, declared_shape(0), {trip})),
                     Value::of(b.literal(declared_shape(1), DType::kBool, {1}))};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    const Values results = import_trip(node, trip, arguments, start);
    const bool runs_on = !condition || tensor_of(results[0]) == arguments[1].tensor;
    if (trip == 1 && most && runs_on) check_projected_limits(node, trips.value_or(*most), tensors_before);
    if (condition) condition = tensor_of(results[0]);
    std::copy_n(results.begin() + 1, carried.size(), carried.begin());
    scan_outputs.add(results);
  }
  scan_outputs.append_to(carried, node);
  set_results(node, carried);
}

/// If the first trip of a plain scan is the gated delta rule, the results of one operator for all trips.
std::optional<Values> scan_as_linear_attention(NodeContext& node, const Values& arguments, const Values& results) {
  constexpr int kInputs = 6;
  const auto is_tensor = [](const Value& value) { return value.kind == Value::Kind::kTensor; };
  const auto is_default = [&](const char* name) {
    return node.ints(name) == NodeContext::Ints(node.ints(name).size(), 0);
  };
  const bool plain = node.opset() >= 9 && is_default("scan_input_axes") && is_default("scan_input_directions") &&
                     is_default("scan_output_axes") && is_default("scan_output_directions");
  if (!plain || node.input_count() != kInputs || node.integer("num_scan_inputs") != kInputs - 1 ||
      results.size() != 2 || !is_tensor(arguments[0]) || !std::ranges::all_of(results, is_tensor)) {
    return std::nullopt;
  }
  Builder& b = node.builder();
  const std::vector<TensorId> slices = mapped(std::span(arguments).subspan(1), &Value::tensor);
  const std::optional<DeltaRule> rule =
      match_delta_rule(b.graph(), node.input(0), slices, results[0].tensor, results[1].tensor);
  if (!rule) return std::nullopt;
  resume_layer(node);
  const auto by_head = [&](int slice) {
    const Dims shape = node.shape(slice + 1);
    if (shape.size() == 4) return b.transpose(node.input(slice + 1), {1, 2, 0, 3});
    return b.reshape(b.transpose(node.input(slice + 1), {1, 2, 0}), {shape[1], shape[2], shape[0], 1});
  };
  const auto [outputs, state] = apply_linear_attention(
      b,
      {by_head(rule->q), by_head(rule->k), by_head(rule->v), node.input(0), by_head(rule->decay), by_head(rule->beta)},
      1);
  return Values{Value::of(state), Value::of(b.transpose(outputs, {2, 0, 1, 3}))};
}

/// `operands` are the initial state, then the sequences. Trips are numbered from `batch` times their count.
Values scan_sequences(NodeContext& node, Values operands, std::int64_t batch, const Session::Mark& start) {
  Builder& b = node.builder();
  const std::int64_t scanned = node.integer("num_scan_inputs");
  expect(scanned > 0 && scanned <= std::ssize(operands), "num_scan_inputs does not suit its inputs");
  Values carried(operands.begin(), operands.end() - scanned);
  operands.erase(operands.begin(), operands.end() - scanned);
  NodeContext::Ints axes = node.ints("scan_input_axes");
  NodeContext::Ints reversed = node.ints(node.opset() < 9 ? "directions" : "scan_input_directions");
  axes.resize(scanned);
  reversed.resize(scanned);
  const auto axis_of = [&](int i) { return checked_axis(axes[i], b.shape(tensor_of(operands[i])).size()); };
  const std::int64_t trips = b.shape(tensor_of(operands[0]))[axis_of(0)];
  const std::string name = node.session().scope().full_name(node.name());
  ScanOutputs scan_outputs(node.graph("body"), carried.size());
  for (std::int64_t trip = 0; trip < trips; ++trip) {
    b.set_layer(name, fmt::format("{}/{}", name, batch * trips + trip));
    const std::size_t tensors_before = b.graph().size();
    Values arguments = carried;
    for (int i = 0; i < scanned; ++i) {
      arguments.push_back(
          Value::of(element_of(b, tensor_of(operands[i]), axis_of(i), reversed[i] != 0 ? trips - 1 - trip : trip)));
    }
    const Values results = import_trip(node, batch * trips + trip, arguments, start);
    const double trip_macs = node.session().macs() - start.macs;
    if (std::optional<Values> all =
            trip == 0 && trips > 1 ? scan_as_linear_attention(node, arguments, results) : std::nullopt) {
      node.add_macs(start.macs + trip_macs * static_cast<double>(trips) - node.session().macs());
      return std::move(*all);
    }
    if (trip == 1) check_projected_limits(node, trips, tensors_before);
    std::copy_n(results.begin(), carried.size(), carried.begin());
    scan_outputs.add(results);
  }
  scan_outputs.append_to(carried, node);
  return carried;
}

/// In opset 8 every operand and result has a batch axis in front.
void scan_batches(NodeContext& node, const Session::Mark& start) {
  if (node.has_input(0)) throw Unsupported("its sequences differ in length", "convert the model to opset 9 or later");
  Builder& b = node.builder();
  const std::int64_t batches = node.shape(1, 1)[0];
  expect(batches <= kMaxTrips, "it has too many batches to unroll");
  std::vector<std::vector<TensorId>> parts(node.graph("body").outputs.size());
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    Values operands;
    for (int i = 1; i < node.input_count(); ++i) operands.push_back(Value::of(element_of(b, node.input(i), 0, batch)));
    const Values results = scan_sequences(node, std::move(operands), batch, start);
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i].push_back(tensor_of(results[i]));
  }
  for (int i = 0; i < std::ssize(parts); ++i) node.set_output(i, stack(b, parts[i], 0));
}

void scan(NodeContext& node) {
  const Session::Mark start = node.session().mark();
  if (node.opset() < 9) return scan_batches(node, start);
  set_results(node, scan_sequences(node, inputs_of(node, 0, node.input_count()), 0, start));
}

void sequence_map(NodeContext& node) {
  const Session::Mark start = node.session().mark();
  const Values inputs = inputs_of(node, 0, node.input_count());
  expect(!inputs.empty() && inputs[0].items, "its first input is no sequence");
  std::vector<std::vector<TensorId>> outputs(node.graph("body").outputs.size());
  for (std::int64_t trip = 0; trip < std::ssize(*inputs[0].items); ++trip) {
    Values arguments = inputs;
    for (Value& argument : arguments) {
      expect(!argument.items || argument.items->size() == inputs[0].items->size(), "its sequences differ in length");
      if (argument.items) argument = Value::of((*argument.items)[trip]);
    }
    const Values results = import_trip(node, trip, arguments, start);
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(tensor_of(results[i]));
  }
  for (int i = 0; i < std::ssize(outputs); ++i) node.session().set_result(i, Value::sequence(outputs[i]));
}

}  // namespace

void add_control_flow(TranslatorTable& table) {
  table.add("If", branch);
  table.add("Loop", loop);
  table.add("Scan", scan);
  table.add("SequenceMap", sequence_map);
}

}  // namespace hexfit
