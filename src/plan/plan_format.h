// The names in a plan file, shared by its writer and its reader.
#pragma once

#include <array>
#include <string_view>
#include <type_traits>
#include <utility>

#include "plan/plan.h"

namespace hexfit::plan_format {

inline constexpr std::string_view kFormat = "hexfit-plan";
inline constexpr int kVersion = 1;
inline constexpr std::array<std::string_view, 4> kRoles{"input", "weight", "computed", "view"};

// Each of these lists a record's integer fields once, for both the writer and the reader.

void fields(std::type_identity<Task> /*record*/, auto&& visit) {
  visit("kernel", [](auto& task) -> auto& { return task.kernel; });
  visit("cell", [](auto& task) -> auto& { return task.cell; });
  visit("link", [](auto& task) -> auto& { return task.link; });
}

void fields(std::type_identity<Stay> /*record*/, auto&& visit) {
  visit("tensor", [](auto& stay) -> auto& { return stay.buffer.tensor; });
  visit("kind", [](auto& stay) -> auto& { return stay.buffer.kind; });
  visit("cell", [](auto& stay) -> auto& { return stay.buffer.cell; });
  visit("address", [](auto& stay) -> auto& { return stay.address; });
  visit("first", [](auto& stay) -> auto& { return stay.first; });
  visit("last", [](auto& stay) -> auto& { return stay.last; });
}

void fields(std::type_identity<Transfer> /*record*/, auto&& visit) {
  visit("kind", [](auto& transfer) -> auto& { return transfer.kind; });
  visit("stay", [](auto& transfer) -> auto& { return transfer.stay; });
  visit("issue", [](auto& transfer) -> auto& { return transfer.issue; });
  visit("wait", [](auto& transfer) -> auto& { return transfer.wait; });
  visit("spill_offset", [](auto& transfer) -> auto& { return transfer.spill_offset; });
}

void fields(std::type_identity<Cast> /*record*/, auto&& visit) {
  visit("tensor", [](auto& cast) -> auto& { return cast.tensor; });
  visit("bytes_saved", [](auto& cast) -> auto& { return cast.bytes_saved; });
}

inline constexpr std::array<std::pair<const char*, std::int64_t Traffic::*>, 7> kTraffic{{
    {"weights", &Traffic::weights},
    {"inputs", &Traffic::inputs},
    {"outputs", &Traffic::outputs},
    {"reread", &Traffic::reread},
    {"spill", &Traffic::spill},
    {"fill", &Traffic::fill},
    {"inter_core", &Traffic::inter_core},
}};

inline constexpr std::array<std::pair<const char*, std::int64_t Placement::*>, 5> kSizes{{
    {"peak_vtcm_bytes", &Placement::peak_vtcm_bytes},
    {"spill_fill_buffer_bytes", &Placement::spill_buffer_bytes},
    {"this_order_bytes", &Placement::bound_bytes},
    {"address_bytes", &Placement::address_bytes},
    {"schedule_peak_bytes", &Placement::schedule_peak_bytes},
}};

}  // namespace hexfit::plan_format
