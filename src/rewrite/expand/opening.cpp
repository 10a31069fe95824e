#include "rewrite/expand/opening.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/ranges.h"
#include "base/text.h"
#include "onnx/write/flatten.h"
#include "onnx/write/fold_constants.h"
#include "rewrite/network/operand_types.h"

namespace hexfit::rewrite {
namespace {

struct Opening {
  std::string_view name;
  std::string_view summary;
  std::string_view evidence;
  std::vector<Flattening> kinds;
};

constexpr std::string_view kConstantWeights = "constant-weights";

const std::vector<Opening>& all_openings() {
  static const std::vector<Opening> kOpenings{
      {kConstantWeights, "stop listing weights as inputs",
       "A caller could replace such a weight, so the provider leaves a node that needs a constant to the CPU."},
      {"inline-functions",
       "replace a call of a local function by its nodes",
       "ONNX Runtime does so too. It lets the other rewrites reach inside.",
       {Flattening::kFunctions}},
      {"settle-branches",
       "replace an If by the branch that constants, shapes or --assume choose",
       "A decoder that is merged under an If has nothing on the NPU.",
       {Flattening::kBranches}},
      {"both-branches",
       "compute both branches of an If that the data decides, and choose with Where",
       "The provider does so itself, but only for an If with one result.",
       {Flattening::kOpenBranches}},
      {"unroll-loops",
       "write out a Loop or a Scan of known length, and the sequences that it builds",
       "The provider takes no Loop, no Scan and no operator on sequences.",
       {Flattening::kLoops, Flattening::kSequences}},
      {"slice-as-gather",
       "gather a slice of fixed length from a computed start, which must keep it in bounds",
       "The provider takes a Slice only with constant bounds.",
       {Flattening::kSlices}},
  };
  return kOpenings;
}

Network as_it_was_read(const Network& network, const Context&) { return network; }

int listed_weights(const file::Model& file) {
  std::set<std::string_view> inputs;
  for (const file::ValueInfo& input : file.graph.inputs) inputs.insert(input.name);
  const auto is_listed = [&](const file::Tensor& weight) { return inputs.contains(weight.name); };
  return file.inputs_replace_weights ? static_cast<int>(std::ranges::count_if(file.graph.initializers, is_listed)) : 0;
}

std::vector<std::string> conditions_of(const Flattened& flat, const ImportOptions& options) {
  std::vector<std::string> notes;
  if (flat.rests_on_assumptions) {
    const auto assumed = mapped(
        options.assumed, [](const auto& entry) { return fmt::format("{}={}", printable(entry.first), entry.second); });
    notes.push_back(
        fmt::format("The result equals the original only for data that gives {}, and does not check that it does. "
                    "Its inputs all stay, even those that it no longer reads.",
                    fmt::join(assumed, ", ")));
  }
  if (flat.counts.contains(Flattening::kOpenBranches)) {
    notes.emplace_back(
        "Both branches of each If now always run, so the one that is not chosen must not fail, as an index out of "
        "range would make it.");
  }
  if (flat.counts.contains(Flattening::kSlices)) {
    notes.emplace_back(
        "The result equals the original only while each slice from a computed start lies within its tensor. Past the "
        "end the original gives a shorter result; --skip slice-as-gather keeps that.");
  }
  return notes;
}

}  // namespace

std::vector<Rewrite> openings() {
  return mapped(all_openings(), [](const Opening& one) {
    return Rewrite{.name = one.name,
                   .summary = one.summary,
                   .exactness = Exactness::kExact,
                   .choice = Choice::kRepair,
                   .evidence = one.evidence,
                   .apply = as_it_was_read};
  });
}

Opened open_model(const ModelSource& source, const ImportOptions& options, const std::vector<const Rewrite*>& allowed,
                  const std::function<bool(const ModelSource&)>& has_rejections) {
  std::vector<std::pair<const Rewrite*, const Opening*>> chosen;
  std::set<Flattening> kinds;
  for (const Rewrite* rewrite : allowed) {
    const Opening* opening = find_by(all_openings(), rewrite->name, &Opening::name);
    if (opening == nullptr) continue;
    chosen.emplace_back(rewrite, opening);
    kinds.insert(opening->kinds.begin(), opening->kinds.end());
  }
  Flattened flat = flatten(source, options, kinds, has_rejections);
  ImportOptions settled = options;
  settled.spare_assumptions = options.spare_assumptions || !flat.counts.empty();
  Opened opened{
      .network = read_network(std::make_shared<StaticModel>(fold_constants(make_static(flat.source, settled)))),
      .notes = conditions_of(flat, options),
      .rests_on_assumptions = flat.rests_on_assumptions,
      .flattened = !flat.counts.empty()};
  require_valid_types(opened.network);
  const bool is_whole = options.from.empty() && options.to.empty();
  for (const auto& [rewrite, opening] : chosen) {
    // Binding makes every weight a constant. That counts as a repair if the model needed one.
    int count = opening->name == kConstantWeights && is_whole ? listed_weights(*opened.network.source->file) : 0;
    if (count > 0 && !has_rejections(source)) continue;
    for (const Flattening kind : opening->kinds) count += flat.counts[kind];
    if (count > 0) opened.steps.emplace_back(rewrite, count);
  }
  return opened;
}

}  // namespace hexfit::rewrite
