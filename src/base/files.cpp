#include "base/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/large_files.h"

namespace hexfit {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (fd_ >= 0) ::close(fd_);
  }
  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written < 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

bool write_all(int fd, std::span<const std::string_view> pieces) {
  return std::all_of(pieces.begin(), pieces.end(), [fd](std::string_view piece) { return write_all(fd, piece); });
}

BadInput cannot_read(const std::string& path) {
  throw_if_interrupted();
  return BadInput(fmt::format("cannot read {}: {}", path, std::strerror(errno)), "check the path");
}

BadInput cannot_write(const std::string& path, int error) {
  return BadInput(fmt::format("cannot write {}: {}", path, std::strerror(error)),
                  "choose a file in a folder that exists, is writable and has room");
}

}  // namespace

std::string read_file(const std::string& path, std::int64_t limit) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) throw cannot_read(path);
  std::string bytes;
  std::array<char, 65536> chunk{};
  while (true) {
    const ssize_t count = ::read(file.get(), chunk.data(), chunk.size());
    if (count < 0) throw cannot_read(path);
    if (count == 0) return bytes;
    if (static_cast<std::int64_t>(bytes.size()) + count > limit) {
      throw BadInput(fmt::format("{} is longer than the limit of {} bytes", path, limit), "check the path");
    }
    bytes.append(chunk.data(), count);
  }
}

std::string decode_text(std::string bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return bytes.substr(3);
  if (!bytes.starts_with("\xFF\xFE") && !bytes.starts_with("\xFE\xFF")) return bytes;
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) throw BadInput("the file starts as UTF-16 but is not valid UTF-16", "save it as UTF-8");
  text.resize(text.size() - out_left);
  return text;
}

std::string read_text(const std::string& path, std::int64_t limit) { return decode_text(read_file(path, limit)); }

void write_file(const std::string& path, std::string_view bytes) { write_pieces(path, std::span(&bytes, 1)); }

void write_pieces(const std::string& path, std::span<const std::string_view> pieces) {
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (file.get() < 0 || !write_all(file.get(), pieces)) throw cannot_write(path, errno);
    return;
  }
  if (exists && ::access(path.c_str(), W_OK) != 0) throw cannot_write(path, errno);
  std::array<char, PATH_MAX> resolved{};  // Writing through a link replaces its target, not the link.
  const std::string target = exists && ::realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
  static std::atomic<int> serial{0};
  const std::string partial = fmt::format("{}.{}-{}.part", target, ::getpid(), serial++);
  const Descriptor file(
      ::open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? old.st_mode & 0777 : 0666));
  if (file.get() < 0) throw cannot_write(path, errno);
  if (!write_all(file.get(), pieces) || ::fsync(file.get()) != 0 || ::rename(partial.c_str(), target.c_str()) != 0) {
    const int error = errno;
    ::unlink(partial.c_str());
    throw cannot_write(path, error);
  }
}

}  // namespace hexfit
