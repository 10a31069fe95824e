#include "planner/address/sweep.h"

#include <algorithm>
#include <tuple>

#include "base/interrupt.h"

namespace hexfit::placing {

AddressSweep::AddressSweep(std::vector<Span> spans, std::int64_t capacity, Fit fit)
    : spans_(std::move(spans)), now_(spans_.size()), state_(capacity, fit), after_moves_(capacity, fit) {
  map_.addresses.resize(spans_.size());
}

bool AddressSweep::advance() {
  std::vector<Resident> arrivals;
  while (next_ < std::ssize(spans_)) {
    throw_if_interrupted();
    state_.begin_step(spans_[next_].first, departed_);
    arrivals.clear();
    for (std::int32_t span = next_, end = end_of_step(next_); span < end; ++span) {
      if (span < decided_) {
        state_.put_at_its_address(resident(span));
      } else {
        arrivals.push_back(resident(span));
      }
    }
    std::ranges::sort(arrivals, std::greater{}, [](const Resident& a) { return std::tuple(a.size, a.last, -a.span); });
    if (!state_.admit(arrivals)) {
      after_moves_ = state_;
      after_moves_.admit_by_moving(arrivals);
      return true;
    }
    // Those that `redo` placed are not among the arrivals.
    for (std::int32_t span = next_; span < std::min(decided_, end_of_step(next_)); ++span)
      map_.addresses[span] = now_[span];
    for (const Resident& arrival : arrivals) now_[arrival.span] = map_.addresses[arrival.span] = arrival.address;
    next_ = end_of_step(next_);
  }
  return false;
}

void AddressSweep::make_room() {
  std::swap(state_, after_moves_);
  for (const Move& move : state_.moves()) {
    map_.moves.push_back(move);
    now_[move.span] = move.address;
    settled_ = next_;
  }
  for (const Resident& resident : state_.residents()) {
    if (resident.span >= next_) now_[resident.span] = map_.addresses[resident.span] = resident.address;
  }
  next_ = end_of_step(next_);
}

SpanWindow AddressSweep::around_step(std::int32_t behind, std::int32_t ahead) const {
  SpanWindow window{.begin = std::max(settled_, next_ - behind),
                    .end = end_of_step(std::min<std::int64_t>(next_ + ahead, std::ssize(spans_) - 1))};
  const std::int32_t start = spans_[window.begin].first;
  while (window.begin > 0 && spans_[window.begin - 1].first == start) --window.begin;
  for (const Resident& resident : state_.residents()) {
    if (resident.span < window.begin) window.pinned.push_back(resident.span);
  }
  for (auto span = departed_.rbegin(); span != departed_.rend() && spans_[*span].last >= start; ++span) {
    if (*span < window.begin) window.pinned.push_back(*span);
  }
  return window;
}

void AddressSweep::redo(const SpanWindow& window, const std::vector<std::int64_t>& addresses) {
  const std::int32_t start = spans_[window.begin].first;
  while (!departed_.empty() && spans_[departed_.back()].last >= start) departed_.pop_back();
  state_.clear();
  for (const std::int32_t span : window.pinned) {
    if (spans_[span].last >= start) state_.put_at_its_address(resident(span));
  }
  std::ranges::copy(addresses, now_.begin() + window.begin);
  next_ = window.begin;
  decided_ = window.begin + static_cast<std::int32_t>(addresses.size());
}

Resident AddressSweep::resident(std::int32_t span) const {
  return {now_[span], spans_[span].size, span, spans_[span].first, spans_[span].last};
}

std::int32_t AddressSweep::end_of_step(std::int32_t span) const {
  const std::int32_t step = spans_[span].first;
  while (span < std::ssize(spans_) && spans_[span].first == step) ++span;
  return span;
}

}  // namespace hexfit::placing
