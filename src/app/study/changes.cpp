#include "app/study/changes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "app/answer/kv_cache.h"
#include "base/ranges.h"
#include "ir/ops/catalogue.h"

namespace hexfit {
namespace {

constexpr const char* kAccuracy = "check accuracy";

void add_chip_changes(const Answer& now, std::vector<Change>& changes) {
  const Machine& machine = now.plan.machine;
  const Target& target = machine.target;
  if (machine.vtcm < target.chip.vtcm()) {
    const std::string megabytes = fmt::format("{:g}", target.chip.vtcm().mib());
    changes.push_back({ChangeKind::kBudget, {{"--vtcm", megabytes}}, "use all of VTCM"});
  }
  if (now.forecast) {
    const int other = 3 - now.request.vendor_level;
    changes.push_back(
        {ChangeKind::kLevel, {{"--vendor-level", std::to_string(other)}}, fmt::format("compile at level {}", other)});
  }
  for (int cores = 2 * machine.cores; cores < 2 * target.chip.cores && machine.cores < target.chip.cores; cores *= 2) {
    const int used = std::min<int>(cores, target.chip.cores);
    changes.push_back({ChangeKind::kCores, {{"--cores", std::to_string(used)}}, fmt::format("run on {} cores", used)});
  }
}

/// The width that most computed elements are stored in.
int activation_bits(const Graph& graph) {
  std::map<int, double> elements;
  for (const Tensor& tensor : graph.tensors) {
    if (tensor.role == Role::kComputed && is_float(tensor.type))
      elements[bits(tensor.stored)] += static_cast<double>(tensor.shape.product());
  }
  return elements.empty()
             ? 0
             : std::ranges::max_element(elements, {}, [](const auto& entry) { return entry.second; })->first;
}

/// Wider activations are for accuracy, never for speed, so a model at 8 bits has nothing to gain.
void add_precision_changes(const Answer& now, std::vector<Change>& changes) {
  if (activation_bits(now.model.graph) <= 8) return;
  for (const Precision precision : {Precision::kW8A16, Precision::kW8A8, Precision::kW4A16}) {
    if (precision == now.request.precision.precision) continue;
    const std::string word(name(precision));
    changes.push_back({ChangeKind::kPrecision, {{"--precision", word}}, "quantise to " + word, kAccuracy});
  }
}

void add_decoder_changes(const Answer& now, std::vector<Change>& changes) {
  if (!now.model.caches.empty() && !gives_only_new_rows(now)) {
    changes.push_back({ChangeKind::kCacheUpdate, {{"--kv-cache", "append"}}, "write only the cache's new rows"});
  }
  if (!now.model.caches.empty() && now.request.precision.kv_bits != 8) {
    changes.push_back({ChangeKind::kCacheBits, {{"--kv-bits", "8"}}, "keep the cache in 8 bits", kAccuracy});
  }
  if (now.model.chunk <= 1) return;
  for (const std::int64_t chunk : {now.model.chunk / 2, now.model.chunk * 2}) {
    if (chunk > now.model.context) continue;
    changes.push_back(
        {ChangeKind::kChunk, {{"--chunk", std::to_string(chunk)}}, fmt::format("take {} tokens a call", chunk)});
  }
}

/// What the sides of an input must be multiples of: 32 for most networks' downsampling, or else their patches.
std::int64_t side_multiple(const Graph& graph) {
  constexpr std::int64_t kUsual = 32;
  const auto first = std::ranges::find_if(graph.tensors, [](const Tensor& tensor) { return tensor.is(kind::kConv); });
  if (first == graph.tensors.end()) return kUsual;
  const std::int64_t patch = first->op->input(1).back();
  const bool cuts_patches = contains(first->op->attributes().ints("strides"), patch);
  return cuts_patches && patch > 4 && kUsual % patch != 0 ? patch : kUsual;
}

/// Only dimensions that the call bound can be changed. Small ones are batches and channels, which stay.
void add_size_changes(const Answer& now, std::vector<Change>& changes) {
  if (now.model.context > 0) return;
  const std::int64_t multiple = side_multiple(now.model.graph);
  for (const int quarters : {3, 2}) {
    std::pair<std::int64_t, std::int64_t> longest;  // Before and after.
    const auto smaller = [&](std::int64_t extent) {
      constexpr std::int64_t kShortest = 128;
      const std::int64_t after =
          extent < kShortest ? extent : std::min(extent, round_up(extent * quarters / 4, multiple));
      longest = std::max(longest, std::pair(extent, after));
      return after;
    };
    Settings settings;
    for (const auto& [name, extent] : now.request.import.dims) {
      if (smaller(extent) != extent) settings.push_back({"--dim", fmt::format("{}={}", name, smaller(extent))});
    }
    for (const auto& [name, shape] : now.request.import.shapes) {
      Dims scaled = shape;
      for (std::int64_t& extent : scaled) extent = smaller(extent);
      if (scaled != shape) settings.push_back({"--shape", fmt::format("{}={}", name, fmt::join(scaled, ","))});
    }
    if (settings.empty()) continue;
    changes.push_back({ChangeKind::kInputSize, settings,
                       fmt::format("shrink the input from {} to {}", longest.first, longest.second), kAccuracy});
  }
}

}  // namespace

std::vector<Change> possible_changes(const Answer& now) {
  std::vector<Change> changes;
  add_chip_changes(now, changes);
  add_precision_changes(now, changes);
  add_decoder_changes(now, changes);
  add_size_changes(now, changes);
  return changes;
}

Change combined(const std::vector<Change>& helpful) {
  Change all;
  std::set<ChangeKind> kinds;
  for (const Change& change : helpful) {
    if (change.kind >= ChangeKind::kInputSize || !kinds.insert(change.kind).second) continue;
    all.settings.insert(all.settings.end(), change.settings.begin(), change.settings.end());
    if (!change.caveat.empty()) all.caveat = change.caveat;
  }
  all.what = fmt::format("{} of these at once", kinds.size());
  return kinds.size() > 1 ? all : Change{};
}

}  // namespace hexfit
