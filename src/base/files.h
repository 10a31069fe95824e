// Whole files in and out, with errors that name the path.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

namespace hexfit {

inline constexpr std::int64_t kMostFileBytes = std::int64_t{1} << 31;

struct FileBytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
  bool mapped = false;

  [[nodiscard]] FileBytes part(std::int64_t offset, std::int64_t size) const {
    return {view.substr(offset, size), owner, mapped};
  }
  /// Gives the pages of a mapped file back to the system. They are read again if they are used again.
  void release() const;
};
[[nodiscard]] FileBytes owned_bytes(std::string bytes);

/// Bytes that are mapped or computed only when they are needed.
struct LazyBytes {
  std::int64_t size = 0;
  std::function<FileBytes()> load;
};
[[nodiscard]] inline LazyBytes lazy_bytes(const FileBytes& bytes) {
  return {std::ssize(bytes.view), [bytes] { return bytes; }};
}
/// Calls `load` at most once, on any thread, and then repeats its result or its exception.
[[nodiscard]] std::function<FileBytes()> load_once(std::function<FileBytes()> load);

/// The bytes of a file or pipe. Throws BadInput if it is missing, a folder, or longer than `limit`.
[[nodiscard]] std::string read_file(const std::string& path, std::int64_t limit = kMostFileBytes);
/// The same without a copy, so that only what is used costs memory. A regular file may have any size.
[[nodiscard]] FileBytes map_file(const std::string& path);
/// The same for a file that the call is to replace by a longer one, and which is therefore no input.
[[nodiscard]] FileBytes map_replaced_file(const std::string& path);

/// A text file as UTF-8, without a byte-order mark; UTF-16 with a mark is converted.
[[nodiscard]] std::string read_text(const std::string& path, std::int64_t limit = std::int64_t{1} << 30);
[[nodiscard]] std::string decode_text(std::string bytes);

/// `write_files` for one file: a failure leaves the old one whole.
void write_file(const std::string& path, std::string_view bytes);

/// Calls `read`, and puts `path` before the cause of any BadInput.
auto naming_file(const std::string& path, const auto& read) {
  return with_context([&] { return printable(path); }, read);
}

}  // namespace hexfit
