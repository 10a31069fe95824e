// The order of a graph's nodes that holds the fewest bytes at once.
#include <algorithm>
#include <numeric>
#include <random>
#include <tuple>
#include <unordered_set>

#include "base/interrupt.h"
#include "base/ranges.h"
#include "planner/partition/dataflow.h"

namespace hexfit {
namespace {

using AdjacencyLists = std::vector<std::vector<int>>;

/// A set of nodes that has run. Live bytes depend on the set alone, so of all its orders only the best is kept.
struct BeamState {
  std::vector<bool> ran;  ///< From the stretch's first node on.
  std::vector<int> ready;
  std::int64_t peak = 0;
  std::int64_t live = 0;
  std::uint64_t hash = 0;
};

/// A state and one more node, before it is worth copying the state.
struct BeamStep {
  std::int64_t peak = 0;
  std::int64_t live = 0;
  int parent = 0;
  int node = 0;
  std::uint64_t hash = 0;
  friend auto operator<=>(const BeamStep&, const BeamStep&) = default;
};

class LeastPeakSearch {
 public:
  LeastPeakSearch(const Dataflow& flow, int beam)
      : bytes_(flow.bytes), inputs_(flow.inputs), readers_(bytes_.size()), widest_beam_(std::max(beam, 1)) {
    std::mt19937_64 random;
    for (int node = 0; node < std::ssize(bytes_); ++node) {
      std::vector<int>& inputs = inputs_[node];
      sort_unique(inputs);
      for (const int input : inputs) readers_[input].push_back(node);
      keys_.push_back(random());
    }
  }

  std::vector<int> run() {
    std::vector<int> order(bytes_.size());
    std::iota(order.begin(), order.end(), 0);
    for (const int end : stretch_ends()) {
      begin_ = end_;
      end_ = end;
      // A step copies states as long as the stretch, so a long stretch gets a narrower beam.
      constexpr std::size_t kLongStretch = 1024;
      beam_ = std::clamp<std::size_t>(widest_beam_ * kLongStretch / std::max(end_ - begin_, 1), 1, widest_beam_);
      if (end_ - begin_ > 1) std::ranges::copy(better_order(), order.begin() + begin_);
    }
    return order;
  }

 private:
  /// Each node that comes after all earlier ones and before all later ones, in any order, is a stretch of its own.
  [[nodiscard]] std::vector<int> stretch_ends() const {
    const int nodes = static_cast<int>(bytes_.size());
    std::vector<int> earliest_need(nodes + 1, nodes);  // Of the nodes from here on, the least last input.
    for (int node = nodes - 1; node >= 0; --node) {
      earliest_need[node] = std::min(earliest_need[node + 1], inputs_[node].empty() ? -1 : inputs_[node].back());
    }
    std::vector<int> ends;
    int latest_reader = 0;  // Of the nodes so far, the greatest first reader.
    for (int node = 0; node < nodes; ++node) {
      if (latest_reader <= node && earliest_need[node + 1] >= node) ends.insert(ends.end(), {node, node + 1});
      latest_reader = std::max(latest_reader, readers_[node].empty() ? nodes : readers_[node].front());
    }
    ends.push_back(nodes);
    return ends;
  }

  [[nodiscard]] bool has_run(const BeamState& state, int node) const {
    return node < begin_ || (node < end_ && state.ran[node - begin_]);
  }
  [[nodiscard]] bool is_ready(const BeamState& state, int node) const {
    const std::vector<int>& inputs = inputs_[node];
    return std::all_of(inputs.rbegin(), inputs.rend(), [&](int input) { return has_run(state, input); });
  }

  [[nodiscard]] BeamStep step(const BeamState& state, int parent, int node) const {
    std::int64_t live = state.live + (readers_[node].empty() ? 0 : bytes_[node]);
    for (const int input : inputs_[node]) {
      const auto done = [&](int reader) { return reader == node || has_run(state, reader); };
      if (std::all_of(readers_[input].rbegin(), readers_[input].rend(), done)) live -= bytes_[input];
    }
    return {std::max(state.peak, state.live + bytes_[node]), live, parent, node, state.hash ^ keys_[node]};
  }

  void apply(BeamState& state, const BeamStep& step) const {
    std::tie(state.peak, state.live, state.hash) = std::tie(step.peak, step.live, step.hash);
    state.ran[step.node - begin_] = true;
    std::erase(state.ready, step.node);
    for (const int reader : readers_[step.node]) {
      if (reader >= end_ || !is_ready(state, reader)) continue;
      state.ready.insert(std::ranges::lower_bound(state.ready, reader), reader);
    }
  }

  /// Bytes are counted from what is live when the stretch begins, which no order changes.
  [[nodiscard]] BeamState start() const {
    BeamState state{.ran = std::vector<bool>(end_ - begin_)};
    for (int node = begin_; node < end_; ++node) {
      if (is_ready(state, node)) state.ready.push_back(node);
    }
    return state;
  }

  void add_steps(const BeamState& state, int parent, std::int64_t to_beat, std::vector<BeamStep>& steps) const {
    const std::size_t before = steps.size();
    for (const int node : state.ready) {
      const BeamStep next = step(state, parent, node);
      if (next.peak == state.peak && next.live <= state.live) {  // It costs nothing, so no order gains by waiting.
        steps.resize(before);
        steps.push_back(next);
        return;
      }
      if (next.peak < to_beat) steps.push_back(next);
      if (steps.size() > before + beam_) return;
    }
  }

  /// The stretch in an order with a lower peak than the given one, or nothing.
  [[nodiscard]] std::vector<int> better_order() const {
    std::vector<BeamState> states{start()};
    BeamState given = states[0];
    for (int node = begin_; node < end_; ++node) apply(given, step(given, 0, node));

    std::vector<std::vector<std::pair<int, int>>> history;  // For each size, each state's parent and last node.
    for (int size = begin_; size < end_; ++size) {
      throw_if_interrupted();
      std::vector<BeamStep> steps;
      for (int i = 0; i < std::ssize(states); ++i) add_steps(states[i], i, given.peak, steps);
      std::ranges::sort(steps);
      std::vector<BeamState> next;
      history.emplace_back();
      std::unordered_set<std::uint64_t> seen;
      for (const BeamStep& step : steps) {
        if (next.size() == beam_) break;
        if (!seen.insert(step.hash).second) continue;
        apply(next.emplace_back(states[step.parent]), step);
        history.back().emplace_back(step.parent, step.node);
      }
      if (next.empty()) return {};
      states = std::move(next);
    }
    if (states[0].peak >= given.peak) return {};
    std::vector<int> order(history.size());
    int state = 0;
    for (std::size_t i = order.size(); i-- > 0;) std::tie(state, order[i]) = history[i][state];
    return order;
  }

  std::vector<std::int64_t> bytes_;
  AdjacencyLists inputs_;
  AdjacencyLists readers_;
  std::vector<std::uint64_t> keys_;  // A set's hash is the exclusive or of its nodes' keys.
  std::size_t widest_beam_;
  std::size_t beam_ = 1;
  int begin_ = 0;
  int end_ = 0;
};

}  // namespace

std::vector<int> least_peak_order(const Dataflow& flow, int beam) { return LeastPeakSearch(flow, beam).run(); }

}  // namespace hexfit
