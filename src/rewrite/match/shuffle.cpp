#include "rewrite/match/shuffle.h"

#include <numeric>

#include <algorithm>

#include "base/ranges.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite {
namespace {

constexpr int kHighestFastRank = 4;

bool is_move(Value value) { return is_reshape(value) || value->is("Transpose"); }

Shuffle merged_runs(const Shuffle& runs) {
  Shuffle merged;
  for (const Run& run : runs) {
    if (run.size == 1) continue;
    if (!merged.empty() && merged.back().stride == run.size * run.stride) {
      merged.back() = {merged.back().size * run.size, run.stride};
    } else {
      merged.push_back(run);
    }
  }
  return merged;
}

/// The digits of each axis. Nothing if an axis ends inside a digit that it does not divide.
std::optional<std::vector<Shuffle>> runs_by_axis(Shuffle runs, const Dims& shape) {
  std::vector<Shuffle> axes(shape.size());
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    for (std::int64_t left = shape[axis]; left > 1;) {
      Run& last = runs.back();
      const std::int64_t size = std::min(left, last.size);
      if (left % size != 0 || last.size % size != 0) return std::nullopt;
      axes[axis].insert(axes[axis].begin(), {size, last.stride});
      left /= size;
      last = {last.size / size, last.stride * size};
      if (last.size == 1) runs.pop_back();
    }
  }
  return axes;
}

std::optional<Shuffle> then_transposed(const Shuffle& runs, const Dims& shape, const Dims& perm) {
  const std::optional<std::vector<Shuffle>> axes = runs_by_axis(runs, shape);
  if (!axes) return std::nullopt;
  Shuffle result;
  for (const std::int64_t axis : perm) result.insert(result.end(), (*axes)[axis].begin(), (*axes)[axis].end());
  return merged_runs(result);
}

/// A transpose of a tensor of this shape that is the shuffle, and gives `wanted` if one does.
std::optional<Dims> perm_for(const Dims& shape, const Shuffle& shuffle, const Dims& wanted) {
  if (shape.size() > kHighestFastRank) return std::nullopt;
  std::optional<Dims> found;
  Dims perm = axis_range(0, shape.size());
  do {
    if (shuffle_of(shape, perm) != shuffle) continue;
    if (permuted(shape, perm) == wanted) return perm;
    if (!found) found = perm;
  } while (std::ranges::next_permutation(perm).found);
  return found;
}

Shuffle in_source_order(Shuffle runs) {
  std::ranges::sort(runs, std::greater(), &Run::stride);
  return runs;
}

/// The shuffle that leads back.
Shuffle reversed_shuffle(const Shuffle& shuffle) {
  return mapped(in_source_order(shuffle), [&](const Run& run) {
    Run back{run.size, 1};
    for (auto later = std::ranges::find(shuffle, run) + 1; later != shuffle.end(); ++later) back.stride *= later->size;
    return back;
  });
}

/// Brings the digits to the front in turn, each time by exchanging two neighbouring groups.
Value shuffled_in_steps(Editor& edit, Value value, const Shuffle& wanted) {
  Shuffle runs = in_source_order(wanted);
  const auto size = [](auto first, auto last) {
    return std::accumulate(first, last, std::int64_t{1},
                           [](std::int64_t all, const Run& run) { return all * run.size; });
  };
  while (runs != wanted) {
    const auto [first, next] = std::ranges::mismatch(runs, wanted);
    const auto middle = std::find(first, runs.end(), *next);
    const auto last = std::mismatch(middle, runs.end(), next, wanted.end()).first;
    const Dims groups{size(runs.begin(), first), size(first, middle), size(middle, last), size(last, runs.end())};
    value = edit.transpose(edit.reshape(value, groups), {0, 2, 1, 3});
    std::rotate(first, middle, last);
  }
  return value;
}

/// ONNX Runtime cancels these against its own turns of a convolution's operands, but only as they stand.
bool turns_an_image(Value value) {
  if (!value->is("Transpose") || value->rank() != 4) return false;
  const auto is_conv = [](const Node* node) { return node->op->type == "Conv"; };
  return (perm_of(value) == Dims{0, 2, 3, 1} && is_conv(value->input(0)->node)) ||
         (perm_of(value) == Dims{0, 3, 1, 2} && std::ranges::any_of(value->readers, is_conv));
}

/// How many nodes `shuffled` takes for up to four digits.
int nodes_needed(const Moves& moves, const Dims& shape) {
  const Dims& from = moves.source->shape;
  if (moves.shuffle.size() <= 1) return from == shape ? 0 : 1;
  if (const std::optional<Dims> perm = perm_for(from, moves.shuffle, shape))
    return permuted(from, *perm) == shape ? 1 : 2;
  return perm_for(shape, reversed_shuffle(moves.shuffle), from) ? 2 : 3;
}

Value merged_moves(Editor& edit, Value value, bool only_made) {
  if (!is_move(value) || value->fixed) return nullptr;
  const auto is_turn = [](const Node* reader) { return turns_an_image(reader->outputs.data()); };
  if (!ends_moves(value) && std::ranges::none_of(value->readers, is_turn)) return nullptr;
  std::optional<Moves> best;
  std::pair best_gain{0, 0};
  bool has_turn = false;
  Value step = value;
  for (const Moves& moves : moves_to(value)) {
    has_turn = has_turn || turns_an_image(std::exchange(step, moves.source));
    const bool cancels = moves.shuffle.size() <= 1 && moves.source->shape == value->shape;
    if ((has_turn && !cancels) || std::ssize(moves.shuffle) > kHighestFastRank || (only_made && !moves.made)) continue;
    if (is_fused_by_provider(moves, value)) return nullptr;
    const std::pair gain{moves.transposes - (moves.shuffle.size() > 1 ? 1 : 0),
                         moves.nodes - nodes_needed(moves, value->shape)};
    if (gain <= best_gain) continue;
    best = moves;
    best_gain = gain;
  }
  return best ? shuffled(edit, edit.current(best->source), best->shuffle, value->shape) : nullptr;
}

}  // namespace

Shuffle shuffle_of(const Dims& shape, const Dims& perm) {
  return then_transposed(merged_runs({{shape.product(), 1}}), shape, perm).value();
}

bool ends_moves(Value value) {
  return is_move(value) &&
         !(value->read_once() && is_move(value->readers[0]->outputs.data()) && value->readers[0]->inputs[0] == value);
}

std::vector<Moves> moves_to(Value value) {
  constexpr std::size_t kLongest = 12;
  std::vector<Moves> chains;
  std::vector<Value> transposes;  // Last first.
  Moves moves{.highest_rank = value->rank()};
  bool dies = true;
  for (Value at = value; is_move(at) && chains.size() < kLongest; at = at->input(0)) {
    dies = dies && (at == value || at->read_once());
    if (at->is("Transpose")) transposes.push_back(at);
    std::optional<Shuffle> runs = merged_runs({{value->elements(), 1}});
    for (auto step = transposes.rbegin(); runs && step != transposes.rend(); ++step)
      runs = then_transposed(*runs, (*step)->input(0)->shape, perm_of(*step));
    if (!runs || (at != value && !same_rounding(at->rounding, at->input(0)->rounding))) break;
    moves.source = at->input(0);
    moves.shuffle = *runs;
    moves.made = moves.made || at->node->made;
    if (dies) {
      ++moves.nodes;
      moves.transposes += at->is("Transpose") ? 1 : 0;
      moves.highest_rank = std::max(moves.highest_rank, at->rank());
    }
    chains.push_back(moves);
  }
  return chains;
}

Value shuffled(Editor& edit, Value source, const Shuffle& shuffle, const Dims& shape) {
  if (shuffle.size() <= 1) return edit.reshape(source, shape);
  if (const std::optional<Dims> perm = perm_for(source->shape, shuffle, shape))
    return edit.reshape(edit.transpose(source, *perm), shape);
  if (const std::optional<Dims> back = perm_for(shape, reversed_shuffle(shuffle), source->shape))
    return edit.transpose(edit.reshape(source, permuted(shape, *back)), inverse(*back));
  if (std::ssize(shuffle) > kHighestFastRank) return edit.reshape(shuffled_in_steps(edit, source, shuffle), shape);
  const Dims digits = padded_to_rank(Dims(mapped(in_source_order(shuffle), &Run::size)), kHighestFastRank);
  return edit.reshape(edit.transpose(edit.reshape(source, digits), perm_for(digits, shuffle, {}).value()), shape);
}

bool is_fused_by_provider(const Moves& moves, Value result) {
  if (moves.source->rank() != 4 || result->rank() != 4 || moves.nodes != 3 || !result->input(0)->is("Transpose"))
    return false;
  const Value transpose = result->input(0);
  const Dims perm = perm_of(transpose);
  if (perm == Dims{0, 2, 1, 3, 4})
    return result->shape == moves.source->shape && transpose->shape.sub(3) == result->shape.sub(2);
  return perm == Dims{0, 3, 5, 1, 2, 4} || perm == Dims{0, 1, 3, 5, 2, 4};
}

Network merge_moves(const Network& network, bool only_made) {
  return apply_rule(network, [&](Editor& edit, Value value) { return merged_moves(edit, value, only_made); });
}

}  // namespace hexfit::rewrite
