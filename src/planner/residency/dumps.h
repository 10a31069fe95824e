// `--dump-mps`: the problems that were solved for a plan, as files that other solvers read.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "planner/residency/solver.h"

namespace hexfit::placing {

inline constexpr std::string_view kDumpIndexHeader = "file,status,objective\n";

/// In free MPS format.
[[nodiscard]] std::string to_mps(const LinearProgram& program, std::string_view name);

/// Whether a problem's file could have this name.
[[nodiscard]] bool is_dump_name(std::string_view name);

/// Writes each problem and `index.csv`, and removes the problems of an earlier dump.
void write_dumps(std::span<const SolvedProblem> problems, const std::string& folder);

}  // namespace hexfit::placing
