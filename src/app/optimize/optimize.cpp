#include "app/optimize/optimize.h"

#include <fmt/format.h>

#include <ranges>

#include "base/parallel.h"
#include "base/ranges.h"
#include "base/text.h"
#include "onnx/import/assumptions.h"
#include "onnx/write/fold_constants.h"
#include "qualcomm/quantize/wide_tensors.h"

namespace hexfit {
namespace {

/// Each takes seconds to minutes.
constexpr std::size_t kMostCompiledForms = 4;
constexpr int kAdvisedSamples = 32;
/// Masks, shapes and biases are below this, and matrices above it.
constexpr std::int64_t kMostFoldedBesideSharedWeights = 1 << 14;
/// The table of a large vocabulary is below this.
constexpr std::int64_t kMostFoldedForQuantizer = 1 << 28;

int nodes_on_cpu(const Compiled& compiled) {
  int count = 0;
  for (const auto& [type, nodes] : compiled.cpu_ops) count += nodes;
  return count;
}

/// An estimate that leaves more operators out than the original's shows no gain.
bool is_better(const Compiled& trial, const Compiled& best, const Compiled& original) {
  if (trial.failed() || best.failed()) return !trial.failed();
  const std::tuple parts{trial.status, nodes_on_cpu(trial), trial.npu_graphs};
  const std::tuple best_parts{best.status, nodes_on_cpu(best), best.npu_graphs};
  if (parts != best_parts) return parts < best_parts;
  if (!trial.estimate || !best.estimate) return &best == &original;  // Then the forecast's first choice stands.
  if (original.estimate && trial.status == original.status &&
      trial.estimate->unpriced_ops > original.estimate->unpriced_ops)
    return false;
  return trial.estimate->expected_ms < best.estimate->expected_ms;
}

Compiled compiled(const Request& request, const CompileOptions& options) {
  return compile_with_vendor(request.model, import_for(request), machine_for(request), options);
}

/// Changes `form` to the one that the compiler finds best, which may be the original.
Confirmation confirm(Optimizer& optimizer, const OptimizeOptions& options, rewrite::Form& form) {
  const Request& request = optimizer.request();
  const auto compile = [&](const rewrite::Form& one) {
    optimizer.show_progress("");
    const Request asked = optimizer.request_for(optimizer.folded(one.network, kMostFoldedBesideSharedWeights));
    return compiled(asked, *options.compile);
  };
  std::vector<rewrite::Form> forms{form};
  if (!options.choice.only) {
    for (rewrite::Form& rival : optimizer.search().rivals(options.choice.allowed(), kMostCompiledForms)) {
      if (rival.recipe != form.recipe && forms.size() < kMostCompiledForms) forms.push_back(std::move(rival));
    }
  }
  // Once it is opened, even the form without a recipe is no longer the original.
  const bool is_opened = !optimizer.opened().steps.empty() && request.import.from.empty() && request.import.to.empty();
  std::erase_if(forms, [&](const rewrite::Form& one) { return one.recipe.empty() && !is_opened; });
  if (!is_opened) form = optimizer.search().form({});
  const Compiled original = is_opened ? compiled(request, *options.compile) : compile(form);
  std::vector<Compiled> trials = mapped(forms, compile);
  // If the compiler splits what the rules call whole, the repairs alone may still do.
  const auto is_whole = [](const Compiled& one) { return one.status == CompileStatus::kWhole; };
  const rewrite::Recipe& safeguards = optimizer.search().safeguards();
  const auto is_needed = [&](const rewrite::Rewrite* one) { return is_repair(one) || contains(safeguards, one); };
  if (const rewrite::Recipe repairs = forms.empty() ? rewrite::Recipe{} : filtered(forms[0].recipe, is_needed);
      !repairs.empty() && !options.choice.only && std::ranges::none_of(trials, is_whole) &&
      std::ranges::count(forms, repairs, &rewrite::Form::recipe) == 0) {
    forms.push_back(optimizer.search().form(repairs));
    trials.push_back(compile(forms.back()));
  }
  const Compiled* best = is_opened || !safeguards.empty() ? trials.data() : &original;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    if (!options.choice.only && !is_better(trials[i], *best, original)) continue;
    best = &trials[i];
    form = forms[i];
  }
  return {original, *best, static_cast<int>(trials.size())};
}

std::vector<std::string> notes_on(const Request& request, const rewrite::Network& network, const Optimized& result,
                                  const OptimizeOptions& options) {
  std::vector<std::string> notes;
  if (network.opset != network.file_opset())
    notes.push_back(fmt::format("The opset rises from {} to {}, which the new operators need.", network.file_opset(),
                                network.opset));
  if (is_what_if(result.after.request.precision.precision) && !network.has_roundings()) {
    notes.push_back(
        fmt::format("The result is still float. Its form and its times are for {}, so quantise it before you run it.",
                    name(result.after.request.precision.precision)));
  }
  if (const auto listed = std::ssize(network.source->file->graph.inputs) - std::ssize(network.inputs);
      listed > 0 && request.import.from.empty() && request.import.to.empty())
    notes.push_back(fmt::format("{} of the original's inputs are weights, and are now only that.", listed));
  const bool shows_gain =
      !result.before || result.is_repaired() ||
      result.after.device_estimate().latency.expected < 0.99 * result.before->device_estimate().latency.expected;
  if (!shows_gain && !result.applied.empty() && !result.vendor && !options.choice.only) {
    notes.emplace_back(
        "The forecast sees no gain here. These rewrites remove work, or gained on other models by the estimate of "
        "Qualcomm's compiler; `hexfit rewrites` says how much.");
  }
  const auto loses = [&](const rewrite::Applied& one) {
    return one.saved_ms.value_or(0) < -0.01 * result.after.device_estimate().latency.expected &&
           !is_repair(one.rewrite);
  };
  const auto losing = std::ranges::find_if(result.applied, loses);
  if (shows_gain && losing != result.applied.end() && !result.vendor && !options.choice.only) {
    notes.push_back(fmt::format(
        "The forecast sees a small loss in {}. It is kept on other evidence, which `hexfit rewrites` gives.",
        losing->rewrite->name));
  }
  if (result.quantization && result.quantization->has_wide_join) {
    notes.emplace_back(
        "Probabilities are joined with large values, so that join is held at 16 bits, where they are not lost.");
  }
  if (result.quantization && result.quantization->accuracy.samples < kAdvisedSamples)
    notes.emplace_back(
        "So few samples may miss values that real inputs reach, which are then clipped. A hundred are usual.");
  if (result.comparison.noise && result.comparison.failure.empty()) {
    notes.emplace_back(
        "On the inputs that were tried, the original's results turn on how its floats are rounded, so the comparison "
        "proves little. Pass real ones with --inputs.");
  }
  if (result.comparison.partial)
    notes.emplace_back("Some repairs were not compared with the original, as that needs a run of the whole model.");
  if (options.inputs && !result.comparison.whole)
    notes.emplace_back("The inputs were not used: without all its weights and operators, the model cannot be run.");
  return notes;
}

/// The quantiser would take the result of an operation on a weight for an activation.
std::int64_t most_folded(const OptimizeOptions& options) {
  if (options.calibration) return kMostFoldedForQuantizer;
  return options.keep_weights ? kMostFoldedBesideSharedWeights : kMostFoldedElements;
}

Model import_to_compare(const Request& request) {
  ImportOptions options = request.import;
  options.exact = true;
  return import_source(request.model, options);
}

/// The inputs of which --assume gives every element.
rewrite::GivenInputs assumed_inputs(const Model& model, const ImportOptions::Named& assumed) {
  Assumptions assumptions(assumed);
  rewrite::GivenInputs inputs;
  for (const Port& port : model.inputs) {
    Graph graph;
    Builder builder(graph);
    const TensorId input = builder.input(port.name, port.shape, port.type);
    if (std::optional<Patch> values = assumptions.values_of(builder, input).values) inputs[port.name] = *values;
  }
  return inputs;
}

void require_assumed(const rewrite::GivenInputs& inputs, const rewrite::GivenInputs& assumed) {
  for (const auto& [name, patch] : assumed) {
    if (!inputs.contains(name) || inputs.at(name).values == patch.values) continue;
    throw BadInput(fmt::format("--inputs gives \"{}\" another value than --assume does", printable(name)),
                   "pass inputs for which the assumption holds, as the result is equal only for those");
  }
}

std::optional<Answer> answer_if_planned(const Request& request) {
  try {
    return answer(request);
  } catch (const Unmet&) {
    return std::nullopt;
  }
}

}  // namespace

bool Optimized::is_repaired() const {
  return after.deployment.verdict < deployment_before.verdict ||
         after.deployment.rejected.size() < deployment_before.rejected.size();
}

Optimized optimize(const Request& request, const OptimizeOptions& options) {
  Optimizer optimizer(request, options.choice);
  if (options.calibration) require_quantizable(optimizer.request());
  const Model original = import_to_compare(optimizer.request());
  const rewrite::GivenInputs inputs = options.inputs ? options.inputs(original) : rewrite::GivenInputs{};
  const rewrite::GivenInputs assumed = assumed_inputs(original, request.import.assumed);
  if (optimizer.opened().rests_on_assumptions) require_assumed(inputs, assumed);
  std::optional<OrtQuantizer> quantizer;
  if (options.calibration) quantizer.emplace(*options.calibration, original.inputs);
  const rewrite::Form forecast_best = optimizer.best();
  rewrite::Form form = forecast_best;
  std::optional<Confirmation> vendor =
      options.compile && !quantizer ? std::optional(confirm(optimizer, options, form)) : std::nullopt;
  std::vector<rewrite::Skipped> skipped = optimizer.search().skipped(options.choice.allowed(), form.recipe);
  for (const rewrite::Rewrite* one : forecast_best.recipe) {
    if (contains(form.recipe, one)) continue;
    std::erase_if(skipped, [&](const rewrite::Skipped& entry) { return entry.rewrite == one; });
    skipped.push_back({one, "Qualcomm's compiler found a form without it better"});
  }
  std::vector<rewrite::Applied> applied = optimizer.search().applied(form.recipe);
  if (form.recipe != forecast_best.recipe)
    std::ranges::for_each(applied, [](rewrite::Applied& one) { one.saved_ms.reset(); });
  for (const auto& [step, count] : optimizer.opened().steps | std::views::reverse)
    applied.insert(applied.begin(), {step, count});
  std::optional<IoOffer> offer = options.choice.only ? std::nullopt : optimizer.io_offer(form);

  optimizer.show_progress("Comparing the result with the original");
  file::Document document = optimizer.folded(form.network, most_folded(options));
  Request asked = optimizer.request_for(document);
  std::optional<rewrite::Comparison> comparison =
      compare_models(original, import_to_compare(asked), form.network, inputs, assumed);
  if (!comparison) comparison = compare_subgraphs(optimizer.search().replayed(form.recipe));
  if (!comparison->whole && optimizer.opened().flattened) comparison->partial = true;
  const auto approximate =
      std::ranges::find(form.recipe, rewrite::Exactness::kApproximate, &rewrite::Rewrite::exactness);
  // Rounding excuses only what is equal on paper.
  if (comparison->noise && comparison->failure.empty() && approximate != form.recipe.end())
    comparison->failure = fmt::format("a result differs by {:.2g} of its range", comparison->max_error);
  // An approximate rewrite that nobody asked for must not cost the others, where the model's own values defeat it.
  if (!comparison->failure.empty() && approximate != form.recipe.end() && !options.choice.only && !options.inputs &&
      !is_what_if(request.precision.precision)) {
    OptimizeOptions without = options;
    without.choice.skip.push_back(*approximate);
    Optimized result = optimize(request, without);
    result.skipped.push_back({*approximate, "with it, " + comparison->failure});
    return result;
  }

  Request given = optimizer.request();
  std::optional<Calibrated> quantization;
  if (quantizer && comparison->failure.empty()) {
    optimizer.show_progress("");
    const Model model = import_for(asked);
    QuantizedModel quantized = quantizer->quantize(quantizer_job(optimizer, asked, model, form.network.io_changes));
    quantization = {request.precision.precision, std::move(quantized.accuracy),
                    request.precision.precision == Precision::kW8A8 && !wide_tensors(model).empty()};
    document = std::move(quantized.document);
    asked = as_it_is(optimizer.request_for(document));
    given = as_it_is(std::move(given));
    if (options.compile) vendor = {compiled(given, *options.compile), compiled(asked, *options.compile), 1};
  }

  optimizer.show_progress("Planning both");
  std::optional<Answer> before;
  std::optional<Answer> after;
  in_parallel(request.policy.threads, [&] { before = answer_if_planned(given); }, [&] { after = answer(asked); });
  Deployment deployment = before ? before->deployment : optimizer.deployment_of(original);
  Optimized result{document,
                   std::move(before),
                   std::move(deployment),
                   std::move(*after),
                   std::move(applied),
                   std::move(skipped),
                   form.network.io_changes,
                   *comparison,
                   vendor,
                   std::move(offer),
                   std::move(quantization)};
  result.notes = notes_on(request, form.network, result, options);
  result.notes.insert(result.notes.begin(), optimizer.opened().notes.begin(), optimizer.opened().notes.end());
  return result;
}

}  // namespace hexfit
