// Whole files in and out, with errors that name the path.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace hexfit {

inline constexpr std::int64_t kMostFileBytes = std::int64_t{1} << 31;

/// The bytes of a file or pipe. Throws BadInput if it is missing, a folder, or longer than `limit`.
[[nodiscard]] std::string read_file(const std::string& path, std::int64_t limit = kMostFileBytes);
/// The same, without a second copy of a pipe that is kept.
[[nodiscard]] std::shared_ptr<const std::string> read_shared(const std::string& path,
                                                             std::int64_t limit = kMostFileBytes);

/// A text file as UTF-8, without a byte-order mark; UTF-16 with a mark is converted.
[[nodiscard]] std::string read_text(const std::string& path, std::int64_t limit = std::int64_t{1} << 30);
[[nodiscard]] std::string decode_text(std::string bytes);

/// One file of `OutputFiles`: a failure leaves the old one whole.
void write_file(const std::string& path, std::string_view bytes);

/// A pipe gives its bytes once, but a command may read its model or target many times. While this lives, each pipe
/// among `paths` is kept from its first reading, and so reads as a file does.
class KeptPipes {
 public:
  explicit KeptPipes(const std::vector<std::string>& paths);

 private:
  std::vector<std::shared_ptr<void>> pipes_;
};

}  // namespace hexfit
