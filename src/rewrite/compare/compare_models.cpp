#include <fmt/format.h>

#include "base/parallel.h"
#include "base/ranges.h"
#include "base/text.h"
#include "ir/ops/catalogue.h"
#include "onnx/write/fold_constants.h"
#include "rewrite/compare/compare.h"
#include "rewrite/compare/difference.h"
#include "rewrite/compare/evaluate.h"

namespace hexfit::rewrite {
namespace {

/// About a second and a half.
constexpr double kMostUnaskedSteps = 1.5e9;

Patch after_change(Patch patch, const IoChange* change) {
  if (change == nullptr) return patch;
  if (change->slice) {
    Box box = patch.box;
    box.lo[change->slice->axis] = change->slice->start;
    box.hi[change->slice->axis] = change->slice->stop;
    patch = {Box::whole(box.extents()), cropped(patch, box).values};
  }
  if (change->perm) {
    const OperatorPtr turn =
        make_operator(kind::kTranspose, Attributes().set("perm", to_ints(*change->perm)), {patch.box.hi});
    patch = evaluate(*turn, std::span(&patch, 1));
  }
  // What the narrower type cannot hold stays as it is, and so shows as a difference. A mask may become infinite.
  for (double& value : patch.values) {
    if ((value >= lowest(change->type) && value <= highest(change->type)) || value < -1e30)
      value = rounded(change->type, value);
  }
  return patch;
}

Evaluation whole_evaluation(const Graph& graph) {
  return {graph, mapped(graph.outputs, [&](const Output& output) { return Box::whole(graph[output.tensor].shape); })};
}

InputValues as_given(const GivenInputs& inputs) {
  return [&](const hexfit::Tensor& input, const Box&) { return inputs.at(input.name); };
}

class ModelComparer {
 public:
  ModelComparer(const hexfit::Model& original, const hexfit::Model& result, const Network& network)
      : original_(original),
        network_(network),
        before_(whole_evaluation(original.graph)),
        after_(whole_evaluation(result.graph)) {}

  [[nodiscard]] bool can_run(bool asked) const {
    return before_.has_weights() && after_.has_weights() &&
           (asked || std::max(before_.cost(), after_.cost()) <= kMostUnaskedSteps);
  }

  /// With random values for those that are not given.
  [[nodiscard]] GivenInputs completed(GivenInputs inputs) const {
    for (const Port& port : original_.inputs) {
      const DType drawn = contains(network_.flag_inputs, port.name) ? DType::kBool : port.type;
      const hexfit::Tensor input{.name = port.name, .shape = port.shape, .type = drawn};
      if (!inputs.contains(port.name)) inputs[port.name] = random_patch(input, Box::whole(port.shape), -1, 1);
      // Both models get what the narrower input can hold.
      const IoChange* change = change_of(port.name);
      for (double& value : inputs[port.name].values)
        value = rounded(change != nullptr ? change->type : port.type, value);
    }
    return inputs;
  }

  /// Whether the inputs take the original outside the domain of a function, such as Log.
  [[nodiscard]] bool makes_nan(const GivenInputs& inputs) const {
    bool found = false;
    const auto watch = [&](const Patch& patch) {
      found = found || std::ranges::any_of(patch.values, [](double value) { return std::isnan(value); });
    };
    (void)before_.run(as_given(inputs), Rounded::kNothing, watch);
    return found;
  }

  [[nodiscard]] Comparison compare(const GivenInputs& inputs) const {
    const std::vector<Pair> real = run(inputs, Rounded::kNothing);
    const std::vector<Pair> coded = network_.has_roundings() ? run(inputs, Rounded::kCodes) : real;
    std::vector<Pair> floats;
    Comparison comparison{.whole = true};
    for (std::size_t i = 0; i < real.size(); ++i) {
      const Port& port = original_.outputs[i];
      const DType type = change_of(port.name) != nullptr ? change_of(port.name)->type : port.type;
      // An output may use few of its codes, and still fall either side of a tie.
      const double range = range_of(real[i].before, type);
      const double allowed = std::max(tolerance(network_, type), 1.01 * step_of_output(i) / range);
      const double unrounded = difference(real[i].before, real[i].after, type);
      const double error = difference(coded[i].before, coded[i].after, type, range);
      comparison.max_error = std::max(comparison.max_error, error);
      std::optional<double> noise = 0;
      if (unrounded > allowed) {
        if (floats.empty()) floats = run(inputs, Rounded::kFloats);
        noise = explaining_noise(real[i], floats[i], type, allowed);
        comparison.noise = std::max(comparison.noise, noise);
      }
      const double stray = std::min(error, difference(real[i].before, coded[i].after, type));
      const bool codes_agree =
          !network_.has_roundings() ||
          stray <= allowed + kMostNoiseRatio * (difference(real[i].before, coded[i].before, type) + noise.value_or(0));
      if (noise && codes_agree) continue;
      comparison.failure = fmt::format("the output \"{}\" differs by {:.2g} of its range", printable(port.name),
                                       std::max(error, unrounded));
    }
    return comparison;
  }

 private:
  /// 0 unless it is quantised with one scale.
  [[nodiscard]] double step_of_output(std::size_t i) const {
    const hexfit::Tensor& output = original_.graph[original_.graph.outputs[i].tensor];
    return output.rounds() && output.quantization->block == output.shape ? output.quantization->scale->load()->values[0]
                                                                         : 0;
  }

  [[nodiscard]] const IoChange* change_of(const std::string& name) const {
    return find_by(network_.io_changes, name, &IoChange::name);
  }

  /// The original's outputs as the changes would leave them, and the result's.
  [[nodiscard]] std::vector<Pair> run(const GivenInputs& inputs, Rounded what) const {
    const auto as_changed = [&](const hexfit::Tensor& input, const Box&) {
      return after_change(inputs.at(input.name), change_of(input.name));
    };
    std::vector<Patch> expected;
    std::vector<Patch> actual;
    in_parallel(
        0, [&] { expected = before_.run(as_given(inputs), what); }, [&] { actual = after_.run(as_changed, what); });
    std::vector<Pair> pairs;
    pairs.reserve(expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i)
      pairs.push_back(
          {after_change(std::move(expected[i]), change_of(original_.outputs[i].name)), std::move(actual[i])});
    return pairs;
  }

  const hexfit::Model& original_;
  const Network& network_;
  Evaluation before_;
  Evaluation after_;
};

}  // namespace

std::optional<Comparison> compare_models(const hexfit::Model& original, const hexfit::Model& result,
                                         const Network& network, const GivenInputs& given, const GivenInputs& assumed) {
  const auto is_random = [](const Node& node) { return draws_random_numbers(node.op->type); };
  if (!original.missing.empty() || !result.missing.empty() || std::ranges::any_of(*network.nodes, is_random))
    return std::nullopt;
  const ModelComparer comparer(original, result, network);
  if (!comparer.can_run(!given.empty())) return std::nullopt;
  try {
    const GivenInputs inputs = comparer.completed(given.empty() ? assumed : given);
    Comparison comparison = comparer.compare(inputs);
    if (!comparison.failure.empty() && given.empty() && comparer.makes_nan(inputs)) return std::nullopt;
    return comparison;
  } catch (const BadInput&) {
    if (!given.empty()) throw;
    return std::nullopt;  // Random numbers are no valid indices for this model.
  }
}

}  // namespace hexfit::rewrite
