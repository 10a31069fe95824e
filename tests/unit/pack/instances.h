// Seeded instances for the packer's tests.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "pack/method.h"
#include "pack/pack.h"

namespace hexfit::pack {

struct Features {
  bool alignment = false, pins = false, gaps = false, windows = false;
};

inline constexpr int kTimes = 8;

/// Alive within [0, kTimes), with sizes of a few bytes.
inline std::vector<Buffer> tiny_instance(Random& random, int count, Features features) {
  std::vector<Buffer> buffers(count);
  const int shared_alignment = random.below(3) == 0 ? 2 : 1;
  for (Buffer& buffer : buffers) {
    buffer.lower = random.below(kTimes - 1);
    buffer.upper = std::min<std::int64_t>(buffer.lower + random.below(6), kTimes);
    buffer.size = 1 + random.below(4);
    if (features.alignment) buffer.alignment = std::int64_t{shared_alignment} * (1 + random.below(3));
    if (features.pins && random.below(5) == 0) buffer.pin = buffer.alignment * random.below(4);
    for (std::int64_t time = buffer.lower; features.gaps && time < buffer.upper; ++time) {
      if (random.below(3) != 0) continue;
      const int size = static_cast<int>(buffer.size);
      const int begin = features.windows ? random.below(size) : 0;
      buffer.gaps.push_back({time, time + 1, begin, begin + random.below(size - begin + 1)});
    }
  }
  return buffers;
}

/// Cuts a rectangle of `height` into about `count` buffers, so that they pack into it with no byte to spare.
/// At each step, two buffers that touch end, and up to three share their bytes.
inline std::vector<Buffer> jigsaw(Random& random, int count, int alive, std::int64_t height) {
  std::vector<Buffer> done, column{{.size = height}};
  std::int64_t time = 1;
  for (; std::ssize(done) + std::ssize(column) < count; ++time) {
    auto at = column.begin() + random.below(static_cast<int>(column.size()));
    std::int64_t bytes = 0;
    for (int ended = 0; ended < 2 && at != column.end(); ++ended, at = column.erase(at)) {
      done.push_back({at->lower, time, at->size});
      bytes += at->size;
    }
    for (int pieces = std::ssize(column) + 2 < alive ? 3 : 2; pieces > 0 && bytes > 0; --pieces) {
      const auto share = static_cast<std::int64_t>(static_cast<double>(bytes) / pieces * (0.5 + random.fraction()));
      const std::int64_t size = pieces == 1 ? bytes : std::max<std::int64_t>(share, 1);
      at = column.insert(at, {.lower = time, .size = size});
      bytes -= size;
    }
  }
  for (const Buffer& buffer : column) done.push_back({buffer.lower, time, buffer.size});
  return done;
}

}  // namespace hexfit::pack
