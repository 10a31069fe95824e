// Open files, with waits that Ctrl-C can end from any thread.
#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace hexfit {

/// Owns a file descriptor; a negative one is a failed open, with `errno` set.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  /// Neither creates nor truncates. A named pipe is opened for writing once it has a reader.
  [[nodiscard]] static Descriptor for_reading(const std::string& path);
  [[nodiscard]] static Descriptor for_writing(const std::string& path);

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

/// As `read`: the count of bytes, 0 at the end, or -1 with `errno` set. Throws Interrupted.
[[nodiscard]] long read_some(int fd, char* bytes, std::size_t most);

/// False, with `errno` set, if not all could be written. Throws Interrupted.
[[nodiscard]] bool write_all(int fd, std::string_view bytes);

/// Whether `path` names the file that `fd` has open.
[[nodiscard]] bool is_open_as(const std::string& path, int fd);

}  // namespace hexfit
