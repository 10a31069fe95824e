#include "simplify/simplify.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "simplify/passes.h"

namespace hexfit {
namespace {

struct Pass {
  std::string_view name;
  Graph (*run)(Graph);
};

constexpr std::array kPasses = {
    Pass{"identities", drop_identities},   Pass{"duplicates", merge_duplicates}, Pass{"reshapes", merge_movements},
    Pass{"transposes", cancel_transposes}, Pass{"reshapes", merge_movements},    Pass{"concats", flatten_concats},
    Pass{"duplicates", merge_duplicates},
};

bool contains(const std::vector<std::string>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

void require_known_passes(const std::vector<std::string>& names) {
  const std::vector<std::string> known = simplify_passes();
  for (const std::string& name : names) {
    if (contains(known, name)) continue;
    throw BadInput(fmt::format("there is no pass called \"{}\"", printable(name)),
                   fmt::format("did you mean {}? The passes are {}", nearest(name, known), fmt::join(known, ", ")));
  }
}

}  // namespace

std::vector<std::string> simplify_passes() {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) {
    if (!contains(names, pass.name)) names.emplace_back(pass.name);
  }
  return names;
}

Model simplify(Model model, const SimplifyOptions& options) {
  require_known_passes(options.disabled);
  model.graph = tidy(std::move(model.graph));
  for (const Pass& pass : kPasses) {
    if (!contains(options.disabled, pass.name)) model.graph = pass.run(std::move(model.graph));
  }
  return model;
}

}  // namespace hexfit
