#include "app/cli/pack_command.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "app/cli/shell.h"
#include "base/call_files.h"
#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "base/output_files.h"
#include "base/text.h"
#include "pack/pack.h"
#include "pack/table.h"

namespace hexfit::cli {
namespace {

using pack::Table;

constexpr std::string_view kHelp = R"(Gives each buffer an offset, so that buffers alive together never share a byte.

usage: hexfit pack --input=IN.csv [--output=OUT.csv] [--capacity=N] [flags]

IN.csv has the columns id, lower, upper, size, and may have alignment, gaps, offset (a pin) and hint.
A buffer is alive during [lower, upper).

  --input=FILE          the buffers
  --output=FILE         the same rows with their offsets (default: standard output)
  --capacity=N          bytes, or a size such as 8MiB; without it the height is minimised
  --minimize_capacity   go on lowering the height once it fits the capacity
  --timeout=TIME        such as 30s, 500ms or 1m30s; without it the result is always the same
  --steps=N             the search budget; 0 is no limit (default: some seconds' worth when
                        minimising with no timeout, else no limit)
  --threads=N           default: all
  --json                print one JSON object: status, height, bounds, offsets, conflict
  --svg=FILE            draw the packing
  --print_solution      print the drawing as LaTeX
  --validate            print PASS; every packing is checked in any case
  --baseline            search by MiniMalloc's published rules alone, for benchmarks

MiniMalloc's search switches are accepted and ignored. Exit codes: 0 packed; 1 impossible, or out of
budget; 2 a bad call or file. Through a link named minimalloc, every failure is 1.
)";

constexpr std::size_t kMostBuffersShown = 12;

pack::Result solve(const Table& table, const PackFlags& flags) {
  // Minimising can go on for ever, so it gets a budget if it has no other end.
  const bool endless = (flags.minimize_capacity || !flags.capacity) && !flags.timeout && !flags.steps;
  pack::Options options{.capacity = flags.capacity,
                        .minimize = flags.minimize_capacity,
                        .steps = endless ? pack::kDefaultSteps : flags.steps.value_or(0),
                        .timeout = flags.timeout,
                        .threads = flags.threads,
                        .explain = true};
  if (flags.baseline) return pack::pack_baseline(table.buffers, options);
  pack::Result result = pack::pack(table.buffers, options);
  if (!endless || result.status != pack::Status::kOutOfBudget) return result;
  options.minimize = false;  // That budget was not the user's, so it must not be why the capacity is missed.
  options.steps = 0;
  return pack::pack(table.buffers, options);
}

bool is_optimal(const pack::Result& result) {
  return result.status == pack::Status::kPacked && result.height == result.lower_bound;
}

std::string summary(const pack::Result& result) {
  const std::string start =
      fmt::format("packed {} in {} bytes", count_of(std::ssize(result.offsets), "buffer"), result.height);
  if (is_optimal(result)) return start + ", the least possible";
  const double excess =
      static_cast<double>(result.height - result.lower_bound) / static_cast<double>(result.lower_bound);
  return fmt::format("{}, {:.3g}% above the lower bound of {}", start, 100 * excess, result.lower_bound);
}

std::string describe(const Table& table, std::size_t index) {
  const pack::Buffer& buffer = table.buffers[index];
  std::string line = fmt::format("\n  {}: {} bytes during [{}, {})", printable(table.ids[index]), buffer.size,
                                 buffer.lower, buffer.upper);
  if (buffer.alignment != 1) line += fmt::format(", aligned to {}", buffer.alignment);
  if (buffer.pin) line += fmt::format(", pinned at {}", *buffer.pin);
  return buffer.gaps.empty() ? line : line + ", with gaps";
}

Unmet failure(const Table& table, const PackFlags& flags, const pack::Result& result) {
  if (result.status == pack::Status::kOutOfBudget) {
    return Unmet(fmt::format("out of budget: found no packing in {} bytes, though one may exist", *flags.capacity),
                 fmt::format("raise --timeout or --steps{}",
                             result.offsets.empty() ? "" : fmt::format(", or pass --capacity={}", result.height)));
  }
  const bool too_small = flags.capacity && result.lower_bound > *flags.capacity;
  std::string cause = too_small
                          ? fmt::format("impossible: the buffers need at least {} bytes, {} over the capacity of {}",
                                        result.lower_bound, result.lower_bound - *flags.capacity, *flags.capacity)
                          : "impossible: no packing exists";
  if (!result.conflict.empty())
    cause += result.conflict.size() == 1 ? "\nThis cannot fit:" : "\nThese cannot fit together:";
  const std::size_t shown = std::min(result.conflict.size(), kMostBuffersShown);
  for (const std::size_t index : std::span(result.conflict).first(shown)) cause += describe(table, index);
  if (shown < result.conflict.size())
    cause += fmt::format("\n  and {} more (see --json)", result.conflict.size() - shown);
  return Unmet(cause, too_small ? "raise --capacity" : "move or free a pinned offset");
}

Json to_json(const Table& table, const PackFlags& flags, const pack::Result& result) {
  const bool packed = result.status == pack::Status::kPacked;
  return Json::object({
      {"status", packed                                       ? "packed"
                 : result.status == pack::Status::kImpossible ? "impossible"
                                                              : "out_of_budget"},
      {"buffers", table.buffers.size()},
      {"capacity", flags.capacity},
      {"height", packed || !result.offsets.empty() ? Json(result.height) : Json()},
      {"max_load", result.max_load},
      {"lower_bound", result.lower_bound},
      {"optimal", is_optimal(result)},
      {"steps", result.steps},
      {"conflict", Json::list(result.conflict, [&](std::size_t index) { return table.ids[index]; })},
      {"offsets", packed ? Json::list(result.offsets) : Json()},
  });
}

void write_outputs(const Table& table, const PackFlags& flags, const pack::Result& result, bool as_minimalloc) {
  const std::int64_t frame = flags.minimize_capacity ? result.height : flags.capacity.value_or(result.height);
  std::vector<OutputFile> files;
  if (!flags.svg.empty()) files.emplace_back(flags.svg, pack::draw_svg(table, result.offsets, frame));
  const bool to_stdout = flags.output == "-" || (flags.output.empty() && !as_minimalloc);
  if (!flags.output.empty() && !to_stdout)
    files.emplace_back(flags.output, pack::format_table(table, result.offsets, !as_minimalloc));
  write_files(files);
  if (flags.json) {
    print(to_json(table, flags, result).dump(-1) + '\n');
  } else if (flags.print_solution) {
    print(pack::draw_latex(table, result.offsets, frame));
  } else if (to_stdout) {
    print(pack::format_table(table, result.offsets, !as_minimalloc));
  }
}

// A spreadsheet's row of sums reads as a buffer, and it could be one.
void warn_of_total_row(const Table& table) {
  if (table.ids.size() < 3 || lower_case(trimmed(table.ids.back())) != "total") return;
  __int128 sum = 0;
  for (const pack::Buffer& buffer : std::span(table.buffers).first(table.ids.size() - 1)) sum += buffer.size;
  if (sum == table.buffers.back().size) log("warning: the last row looks like a total, but is packed as a buffer");
}

/// Refuses before the search what would fail after it. The record of files ends here and does not cover --output,
/// which may replace the input, whose rows it keeps.
Table read_table(const PackFlags& flags) {
  if (!flags.output.empty() && flags.output != "-") require_writable(flags.output);
  CallFiles record;
  const std::string text = read_text(flags.input == "-" ? "/dev/stdin" : flags.input);
  if (!flags.svg.empty()) require_writable(flags.svg);
  return pack::parse_table(text, flags.input);
}

}  // namespace

void run_pack(std::span<const std::string_view> words, bool as_minimalloc) {
  PackFlags flags = parse_pack_flags(words);
  if (flags.help) return print(kHelp);
  if (as_minimalloc && !flags.capacity) flags.capacity = 0;
  const Table table = read_table(flags);
  warn_of_total_row(table);
  for (const std::string& name : table.ignored_columns)
    log(fmt::format(R"(warning: the column "{}" is ignored{})", name, as_minimalloc ? "" : ", and only copied"));
  const pack::Result result = solve(table, flags);
  if (result.status != pack::Status::kPacked) {
    if (flags.json) print(to_json(table, flags, result).dump(-1) + '\n');
    throw failure(table, flags, result);
  }
  const std::int64_t ceiling = std::min(result.height, flags.capacity.value_or(result.height));
  if (const auto fault = pack::find_fault(table.buffers, result.offsets, ceiling)) throw Bug(*fault);
  write_outputs(table, flags, result, as_minimalloc);
  log(summary(result));
  if (flags.validate) log("PASS");
}

}  // namespace hexfit::cli
