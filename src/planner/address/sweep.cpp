#include "planner/address/sweep.h"

#include <algorithm>
#include <tuple>

#include "base/interrupt.h"

namespace hexfit::placing {

Sweep::Sweep(std::vector<Span> spans, std::int64_t capacity, Fit fit)
    : spans_(std::move(spans)), now_(spans_.size()), arena_(capacity, fit), unjammed_(capacity, fit) {
  layout_.addresses.resize(spans_.size());
}

bool Sweep::advance() {
  std::vector<Resident> arrivals;
  while (next_ < std::ssize(spans_)) {
    throw_if_interrupted();
    arena_.begin_step(spans_[next_].first, departed_);
    arrivals.clear();
    for (std::int32_t span = next_, end = end_of_step(next_); span < end; ++span) {
      if (span < decided_) {
        arena_.put_at_its_address(resident(span));
      } else {
        arrivals.push_back(resident(span));
      }
    }
    std::ranges::sort(arrivals, std::greater{}, [](const Resident& a) { return std::tuple(a.size, a.last, -a.span); });
    if (!arena_.admit(arrivals)) {
      unjammed_ = arena_;
      unjammed_.admit_by_moving(arrivals);
      return true;
    }
    finish_step();
  }
  return false;
}

void Sweep::make_room() {
  std::swap(arena_, unjammed_);
  for (const Move& move : arena_.moves()) {
    layout_.moves.push_back(move);
    now_[move.span] = move.address;
    settled_ = next_;
  }
  finish_step();
}

Neighbourhood Sweep::around_jam(std::int32_t behind, std::int32_t ahead) const {
  Neighbourhood near{.begin = std::max(settled_, next_ - behind),
                     .end = end_of_step(std::min<std::int64_t>(next_ + ahead, std::ssize(spans_) - 1))};
  const std::int32_t start = spans_[near.begin].first;
  while (near.begin > 0 && spans_[near.begin - 1].first == start) --near.begin;
  for (const Resident& resident : arena_.residents()) {
    if (resident.span < near.begin) near.pinned.push_back(resident.span);
  }
  for (auto span = departed_.rbegin(); span != departed_.rend() && spans_[*span].last >= start; ++span) {
    if (*span < near.begin) near.pinned.push_back(*span);
  }
  return near;
}

void Sweep::redo(const Neighbourhood& near, const std::vector<std::int64_t>& addresses) {
  const std::int32_t start = spans_[near.begin].first;
  // An eviction may have shortened a span in this list, so it is the neighbourhood that says which ones return.
  const auto returns = [&](std::int32_t span) {
    return span >= near.begin || std::ranges::find(near.pinned, span) != near.pinned.end();
  };
  while (!departed_.empty() && returns(departed_.back())) departed_.pop_back();
  arena_.clear();
  for (const std::int32_t span : near.pinned) {
    if (spans_[span].last >= start) arena_.put_at_its_address(resident(span));
  }
  std::ranges::copy(addresses, now_.begin() + near.begin);
  next_ = near.begin;
  decided_ = near.begin + static_cast<std::int32_t>(addresses.size());
}

void Sweep::replace_spans(std::vector<Span> spans, const Neighbourhood& near) {
  spans_ = std::move(spans);
  now_.resize(spans_.size());
  layout_.addresses.resize(spans_.size());
  std::erase_if(layout_.moves, [&](const Move& move) { return move.step > spans_[move.span].last; });
  settled_ = near.begin;
}

Resident Sweep::resident(std::int32_t span) const {
  return {now_[span], spans_[span].size, span, spans_[span].first, spans_[span].last};
}

std::int32_t Sweep::end_of_step(std::int32_t span) const {
  const std::int32_t step = spans_[span].first;
  while (span < std::ssize(spans_) && spans_[span].first == step) ++span;
  return span;
}

void Sweep::finish_step() {
  for (const Resident& resident : arena_.residents()) {
    if (resident.span >= next_) now_[resident.span] = layout_.addresses[resident.span] = resident.address;
  }
  next_ = end_of_step(next_);
}

}  // namespace hexfit::placing
