// What an answer must say of a chip whose values are not all its own.
#pragma once

#include <optional>
#include <string>

#include "target/target.h"

namespace hexfit {

/// If not, `chip.vtcm()` is what plans assume, or 0 if they must be told.
[[nodiscard]] bool vtcm_is_known(const Target& target);

/// For a plan that takes its budget from the chip; nothing if a source gives the size.
[[nodiscard]] std::optional<std::string> vtcm_note(const Target& target);
/// Nothing if the speeds were fitted to timings of this very chip.
[[nodiscard]] std::optional<std::string> speeds_note(const Target& target);

/// `twin`, to start another chip with the same NPU from: its sources say that the values are carried over.
[[nodiscard]] Target carried_over(Target twin);

}  // namespace hexfit
