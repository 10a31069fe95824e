#include "pack/repair.h"

#include <algorithm>
#include <deque>
#include <tuple>

#include "pack/contacts.h"
#include "pack/occupancy.h"
#include "pack/search.h"

namespace hexfit::pack {
namespace {

constexpr std::int64_t kMostPairs = 1'000'000;  // In a window.
constexpr std::int64_t kStepsPerItem = 8;

class Repair final : public Method {
 public:
  Repair(const Problem& problem, int seed) : problem_(problem), index_(problem), random_(seed) {
    for (int item = 0; item < problem.count(); ++item) index_.place(item, 0);
  }

  Outcome run(const Task& task) override {
    Outcome outcome;
    if (task.target != target_) {
      target_ = task.target;
      offsets_ = task.best.offsets;
      jobs_.clear();
      for (int item = 0; item < problem_.count(); ++item) {
        if (sticks_out(item)) jobs_.push_back({item, 0});
      }
    }
    while (!jobs_.empty() && outcome.steps < task.steps && !task.deadline.passed()) {
      const Job job = jobs_.front();
      jobs_.pop_front();
      if (sticks_out(job.item) && !mend(job, task.deadline, outcome.steps)) jobs_.push_back({job.item, job.tries + 1});
    }
    if (jobs_.empty()) outcome.layout = make_layout(problem_, offsets_);
    return outcome;
  }

 private:
  struct Job {
    int item, tries;
  };
  // Its buffers are those of the loose items, then pinned ones that stand for everything else.
  struct Window {
    std::vector<int> loose;
    std::vector<Buffer> buffers;
  };

  // Such an item counts as not placed at all: others may take its bytes, since it is going to move.
  [[nodiscard]] bool sticks_out(int item) const { return offsets_[item] + problem_.items[item].size > target_; }

  [[nodiscard]] Window cut_window(int first, int last) const {
    Window window;
    std::vector<std::tuple<int, int, std::int64_t, std::int64_t>> fixed;
    index_.for_each_within(first, last, [&](const Piece& piece) {
      const Item& item = problem_.items[piece.item];
      if (item.first >= first && item.last <= last && !item.pinned()) {
        window.loose.push_back(piece.item);
        window.buffers.push_back({item.first, item.last, item.size, item.alignment});
      } else if (!sticks_out(piece.item)) {
        fixed.emplace_back(std::max(item.first, first), std::min(item.last, last), offsets_[piece.item], item.size);
      }
    });
    std::ranges::sort(fixed);
    for (const auto& [lower, upper, offset, size] : fixed) {
      Buffer& previous = window.buffers.back();
      if (previous.pin && previous.lower == lower && previous.upper == upper &&
          *previous.pin + previous.size == offset) {
        previous.size += size;
      } else {
        window.buffers.push_back({lower, upper, size, problem_.grain, offset});
      }
    }
    return window;
  }

  bool mend(const Job& job, const Deadline& deadline, std::int64_t& steps) {
    const Item& item = problem_.items[job.item];
    const int reach = 8 << (job.tries % 6);
    const Window window = cut_window(std::max(item.first - reach / 2 - random_.below(reach), 0),
                                     std::min(item.last + reach / 2 + random_.below(reach), problem_.sections()));
    const Problem part = make_problem(window.buffers);
    steps += part.count();
    if (part.pairs > kMostPairs) return false;
    const Contacts contacts(part);
    const std::int64_t budget = kStepsPerItem * part.count() * (1 + job.tries / 6) + part.pairs / 16;
    const Outcome outcome =
        make_search(part, contacts, random_.below(1 << 20), false)->run({target_, budget, {}, deadline});
    steps += outcome.steps + part.pairs / 256;
    if (outcome.layout.offsets.empty()) return false;
    for (std::size_t index = 0; index < window.loose.size(); ++index) {
      offsets_[window.loose[index]] = outcome.layout.offsets[index];
    }
    return true;
  }

  const Problem& problem_;
  Occupancy index_;
  Random random_;
  std::int64_t target_ = -1;
  std::vector<std::int64_t> offsets_;
  std::deque<Job> jobs_;
};

}  // namespace

std::unique_ptr<Method> make_repair(const Problem& problem, int seed) {
  return std::make_unique<Repair>(problem, seed);
}

}  // namespace hexfit::pack
