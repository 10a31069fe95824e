#include "base/interrupt.h"

#include <atomic>

namespace hexfit {
namespace {
std::atomic<bool> flag{false};
}

void set_interrupted(bool value) noexcept { flag.store(value, std::memory_order_relaxed); }
bool interrupted() noexcept { return flag.load(std::memory_order_relaxed); }

}  // namespace hexfit
