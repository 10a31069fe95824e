// What Qualcomm's compiler says about the graphs that it compiled.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hexfit {

/// Each source gives only some of these.
struct VendorGraph {
  using Count = std::optional<std::int64_t>;

  std::string name;
  Count spill;
  Count fill;
  Count read_total;
  Count write_total;
  Count spill_fill_buffer_bytes;
  Count vtcm_mb;  ///< What it was compiled for.
  Count level;
  Count soc_model;
};

/// The DDR summaries of a compile log, in order, whatever surrounds their lines. `origin` names the text in errors.
/// Throws BadInput for a value that is no byte count.
[[nodiscard]] std::vector<VendorGraph> parse_compile_log(std::string_view text, const std::string& origin);

struct CompileFailure {
  std::string line;  ///< Empty if no error was logged.
  bool for_memory = false;
};
/// The error that says most: one that names a node and the bytes that it needs, if there is one.
[[nodiscard]] CompileFailure logged_failure(std::string_view plain_log);

/// The graphs of the JSON that `qnn-context-binary-utility` writes. Throws BadInput if there are none.
[[nodiscard]] std::vector<VendorGraph> parse_context_info(std::string_view text, const std::string& origin);

/// The graphs run one after another: their traffic adds up, and they share the largest buffer.
[[nodiscard]] VendorGraph combined(const std::vector<VendorGraph>& graphs);

/// Without terminal colour codes, or the zero bytes of UTF-16 that has no byte-order mark.
[[nodiscard]] std::string plain_log(std::string_view text);

}  // namespace hexfit
