#include "planner/residency/dumps.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/output_files.h"
#include "base/text.h"

namespace hexfit::placing {

// HiGHS can write this format only into a file, and a plan that loses to another must leave none.
std::string to_mps(const LinearProgram& program, std::string_view name) {
  std::string rows;
  std::string sides;
  std::string ranges;
  std::vector<std::string> entries(program.costs.size());
  for (std::size_t row = 0; row < program.row_lower.size(); ++row) {
    const double lower = program.row_lower[row];
    const double upper = program.row_upper[row];
    const bool has_lower = lower > -kUnbounded;
    rows += fmt::format(" {} r{}\n", has_lower ? 'G' : 'L', row);
    sides += fmt::format(" rhs r{} {}\n", row, has_lower ? lower : upper);
    if (has_lower && upper < kUnbounded) ranges += fmt::format(" range r{} {}\n", row, upper - lower);
    for (int i = program.row_starts[row]; i < program.row_starts[row + 1]; ++i) {
      entries[program.columns[i]] += fmt::format(" c{} r{} {}\n", program.columns[i], row, program.factors[i]);
    }
  }
  std::string columns;
  std::string bounds;
  for (std::size_t column = 0; column < entries.size(); ++column) {
    const Domain domain = program.domains[column];
    const double upper = program.column_upper[column];
    const std::string lines = fmt::format(" c{} cost {}\n{}", column, program.costs[column], entries[column]);
    columns += domain == Domain::kInteger ? " begin 'MARKER' 'INTORG'\n" + lines + " end 'MARKER' 'INTEND'\n" : lines;
    bounds += fmt::format(" LO bound c{} {}\n", column, program.column_lower[column]);
    if (upper == kUnbounded) continue;
    bounds += fmt::format(" {} bound c{} {}\n", domain == Domain::kSemiContinuous ? "SC" : "UP", column, upper);
  }
  return fmt::format("NAME {}\nROWS\n N cost\n{}COLUMNS\n{}RHS\n{}RANGES\n{}BOUNDS\n{}ENDATA\n", name, rows, columns,
                     sides, ranges, bounds);
}

bool is_dump_name(std::string_view name) {
  return name.ends_with(".mps") && name.find_first_not_of("0123456789") == name.find('_');
}

void write_dumps(std::span<const SolvedProblem> problems, const std::string& folder) {
  namespace fs = std::filesystem;
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw BadInput(fmt::format("cannot write into {}: {}", printable(folder), error.message()),
                   "give --dump-mps a folder that you can write to");
  }
  std::set<fs::path> stale;
  for (const fs::path& path : fs::directory_iterator(folder, error)) {
    if (is_dump_name(path.filename().string())) stale.insert(path);
  }
  constexpr std::size_t kMostOpen = 100;
  std::vector<OutputFile> files;
  std::string index(kDumpIndexHeader);
  for (const SolvedProblem& problem : problems) {
    const std::string name = fmt::format("{:04}_{}.mps", &problem - problems.data(), problem.kind);
    const char* status = problem.optimal ? "optimal" : "feasible";
    index +=
        problem.objective ? fmt::format("{},{},{:.3f}\n", name, status, *problem.objective) : name + ",unsolved,\n";
    stale.erase(fs::path(folder) / name);
    files.emplace_back(fs::path(folder) / name, problem.mps);
    if (files.size() == kMostOpen) write_files(std::exchange(files, {}));
  }
  files.emplace_back(fs::path(folder) / "index.csv", index);
  write_files(files);
  for (const fs::path& path : stale) fs::remove(path, error);
}

}  // namespace hexfit::placing
