#include "planner/address/prefetch.h"

#include <algorithm>

namespace hexfit {

std::vector<std::int32_t> earliest_starts(std::span<const PlannedRead> reads, std::span<const std::int64_t> room) {
  // Reads keep their order, so what is early at a step is all that has started less all that the plan has issued.
  // A step therefore allows a running total of started bytes: its room, plus the bytes issued by then.
  std::vector<std::int64_t> allowed(room.begin(), room.end());
  std::int64_t issued = 0;
  std::size_t next = 0;
  for (std::size_t step = 0; step < allowed.size(); ++step) {
    for (; next < reads.size() && reads[next].issue <= static_cast<std::int64_t>(step); ++next) {
      issued += reads[next].bytes;
    }
    allowed[step] += issued;
  }

  // The steps that a read would be early for, each allowing less than all later ones.
  std::vector<std::int32_t> tightest;
  std::size_t front = 0;
  std::int32_t seen = 0;
  std::int32_t start = 0;
  std::int64_t started = 0;
  std::vector<std::int32_t> starts;
  starts.reserve(reads.size());
  for (const PlannedRead& read : reads) {
    for (; seen < read.issue; ++seen) {
      while (tightest.size() > front && allowed[tightest.back()] >= allowed[seen]) tightest.pop_back();
      tightest.push_back(seen);
    }
    started += read.bytes;
    for (; front < tightest.size() && allowed[tightest[front]] < started; ++front) {
      start = std::max(start, tightest[front] + 1);
    }
    start = std::max(start, std::min(read.earliest, read.issue));
    starts.push_back(start);
  }
  return starts;
}

}  // namespace hexfit
