// Events sorted by the step at which they happen.
#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace hexfit {

/// For each step, the positions of the records whose `when` is that step, in their listed order.
class Calendar {
 public:
  /// Every `when` is in `[0, last_step]`.
  template <typename Record>
  Calendar(const std::vector<Record>& records, std::int32_t Record::* when, std::size_t last_step)
      : starts_(last_step + 3), positions_(records.size()) {
    for (const Record& record : records) ++starts_.at(record.*when + 2);
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (std::size_t i = 0; i < records.size(); ++i) positions_[starts_[records[i].*when + 1]++] = i;
  }

  [[nodiscard]] std::span<const std::int32_t> operator[](std::int32_t step) const {
    if (step < 0) return {};
    return {positions_.data() + starts_[step], positions_.data() + starts_[step + 1]};
  }

 private:
  std::vector<std::int32_t> starts_;
  std::vector<std::int32_t> positions_;
};

}  // namespace hexfit
