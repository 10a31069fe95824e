#include "pack/problem.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace hexfit::pack {
namespace {

void cut_into_sections(std::span<const Holding> holdings, Problem& problem) {
  std::vector<std::pair<std::int64_t, int>> starts, ends;
  starts.reserve(holdings.size());
  ends.reserve(holdings.size());
  for (int piece = 0; piece < std::ssize(holdings); ++piece) {
    starts.emplace_back(holdings[piece].lower, piece);
    ends.emplace_back(holdings[piece].upper, piece);
  }
  if (!std::ranges::is_sorted(starts)) std::ranges::sort(starts);
  std::ranges::stable_sort(ends);  // Merging is the quicker on input that is nearly in order.

  std::int64_t load = 0;
  std::int64_t alive = 0;
  auto start = starts.begin();
  for (const auto& [time, ending] : ends) {
    const auto before = start;
    for (; start != starts.end() && start->first < time; ++start) {
      Piece& piece = problem.pieces[start->second];
      piece.first = problem.sections();
      load += piece.top - piece.bottom;
      problem.pairs += alive++;
    }
    if (start != before) problem.load.push_back(load);
    Piece& piece = problem.pieces[ending];
    piece.last = problem.sections();
    load -= piece.top - piece.bottom;
    --alive;
  }
}

// Where every offset is a multiple of one alignment, each piece of a section but the topmost wastes its padding.
std::int64_t padded_load(const Problem& problem) {
  if (problem.common_alignment == 1 || problem.has_overhangs) return 0;
  std::vector<std::int64_t> change(problem.sections() + 1);
  std::int64_t most_padding = 0;
  for (const Piece& piece : problem.pieces) {
    const std::int64_t padded = align_up(piece.top, problem.common_alignment);
    change[piece.first] += padded;
    change[piece.last] -= padded;
    most_padding = std::max(most_padding, padded - piece.top);
  }
  std::partial_sum(change.begin(), change.end(), change.begin());
  return std::ranges::max(change) - most_padding;
}

}  // namespace

void append_holdings(const Buffer& buffer, std::vector<Holding>& holdings) {
  const auto hold = [&](const Holding& holding) {
    if (holding.lower < holding.upper && holding.bottom < holding.top) holdings.push_back(holding);
  };
  std::vector<Gap> gaps = buffer.gaps;
  std::ranges::sort(gaps, {}, &Gap::lower);
  std::int64_t time = buffer.lower;
  for (const Gap& gap : gaps) {
    if (gap.lower == gap.upper) continue;
    hold({time, gap.lower, 0, buffer.size});
    hold({gap.lower, gap.upper, gap.window_lower, gap.window_upper});
    time = gap.upper;
  }
  hold({time, buffer.upper, 0, buffer.size});
}

Problem make_problem(std::span<const Buffer> buffers) {
  Problem problem;
  std::vector<Holding> holdings;
  holdings.reserve(buffers.size());
  problem.items.reserve(buffers.size());
  problem.pieces.reserve(buffers.size());
  for (const Buffer& buffer : buffers) {
    const int first = static_cast<int>(holdings.size());
    append_holdings(buffer, holdings);
    const int last = static_cast<int>(holdings.size());
    for (int piece = first; piece < last; ++piece) {
      problem.pieces.push_back({.item = problem.count(), .bottom = holdings[piece].bottom, .top = holdings[piece].top});
      problem.has_overhangs |= holdings[piece].bottom > 0;
    }
    problem.items.push_back({.first_piece = first,
                             .last_piece = last,
                             .size = buffer.size,
                             .alignment = buffer.alignment,
                             .pin = buffer.pin.value_or(-1)});
    problem.has_pins |= buffer.pin.has_value();
    problem.has_gaps |= !buffer.gaps.empty();
    problem.common_alignment = std::gcd(problem.common_alignment, buffer.alignment);
    problem.lower_bound = std::max(problem.lower_bound, buffer.pin.value_or(0) + buffer.size);
  }
  cut_into_sections(holdings, problem);
  for (Item& item : problem.items) {
    item.first = problem.pieces[item.first_piece].first;
    item.last = problem.pieces[item.last_piece - 1].last;
  }
  problem.max_load = std::ranges::max(problem.load);
  problem.lower_bound = std::max({problem.lower_bound, problem.max_load, padded_load(problem)});
  return problem;
}

Offsets make_offsets(const Problem& problem, std::vector<std::int64_t> offsets) {
  std::int64_t height = 0;
  for (int item = 0; item < problem.count(); ++item)
    height = std::max(height, offsets[item] + problem.items[item].size);
  return {std::move(offsets), height};
}

}  // namespace hexfit::pack
