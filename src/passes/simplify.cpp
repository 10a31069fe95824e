#include "passes/simplify.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/stage_clock.h"
#include "base/text.h"
#include "passes/passes.h"

namespace hexfit {
namespace {

struct Pass {
  std::string_view name;
  Graph (*run)(Graph);
};

// Patterns are matched on a clean graph, while its axes are still in the order that the exporter gave them.
// clang-format off
constexpr std::array kRecognition = {
    Pass{"identities", drop_identities},
    Pass{"reshapes", merge_movements},
    Pass{"duplicates", merge_duplicates},
    Pass{"pads", fold_pads},
    Pass{"activations", recognize_activations},
    Pass{"norms", recognize_norms},
    Pass{"rope", recognize_rope},
    Pass{"attention", recognize_attention},
    Pass{"experts", recognize_experts},
    Pass{"reshapes", merge_movements},
    Pass{"kv-heads", share_kv_heads},
    Pass{"broadcasts", postpone_expansions},
    Pass{"causal-masks", fold_causal_masks},
    Pass{"reshapes", merge_movements},
};
constexpr std::array kCleanUp = {
    Pass{"transposes", cancel_transposes},
    Pass{"reshapes", postpone_reshapes},
    Pass{"reshapes", merge_movements},
    Pass{"concats", flatten_concats},
    Pass{"duplicates", merge_duplicates},
};
// clang-format on

void require_known_passes(const std::vector<std::string>& names) {
  const std::vector<std::string> known = simplify_passes();
  for (const std::string& name : names) {
    if (contains(known, name)) continue;
    throw BadInput(fmt::format("there is no pass called \"{}\"", printable(name)),
                   fmt::format("did you mean {}? The passes are {}", nearest(name, known), fmt::join(known, ", ")));
  }
}

Graph run_passes(Graph graph, std::span<const Pass> passes, const SimplifyOptions& options) {
  for (const Pass& pass : passes) {
    if (!contains(options.disabled, pass.name)) graph = pass.run(std::move(graph));
  }
  return graph;
}

}  // namespace

std::vector<std::string> simplify_passes() {
  std::vector<std::string> names;
  for (const std::span<const Pass> passes : {std::span<const Pass>(kRecognition), std::span<const Pass>(kCleanUp)}) {
    for (const Pass& pass : passes) {
      if (!contains(names, pass.name)) names.emplace_back(pass.name);
    }
  }
  return names;
}

Model simplify(Model model, const SimplifyOptions& options) {
  const StageClock clock(Stage::kSimplify);
  require_known_passes(options.disabled);
  model.graph = run_passes(tidy(std::move(model.graph)), kRecognition, options);
  model = count_patterns(recognize_caches(std::move(model), options.append_kv_cache));
  model.graph = run_passes(std::move(model.graph), kCleanUp, options);
  return model;
}

}  // namespace hexfit
