#include "base/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/interrupt.h"

namespace hexfit {
namespace {

/// A signal wakes only one thread, and under Python never ours, so each wait is short and then looks at the flag.
constexpr int kWaitMs = 50;

void await(int fd, short event) {
  pollfd wanted{.fd = fd, .events = event};
  while (true) {
    throw_if_interrupted();
    // A pipe with no writer yet reads as ended, so a wait that a signal cut short must not pass for readiness.
    const int ready = ::poll(&wanted, 1, kWaitMs);
    if (ready > 0 || (ready < 0 && errno != EINTR)) return;
  }
}

bool may_retry() { return errno == EINTR || errno == EAGAIN; }

Descriptor duplicate(int fd) { return Descriptor(::fcntl(fd, F_DUPFD_CLOEXEC, 0)); }

}  // namespace

Descriptor::~Descriptor() {
  const int error = errno;
  if (fd_ >= 0) ::close(fd_);
  errno = error;
}

Descriptor Descriptor::for_reading(const std::string& path) {
  std::error_code ignored;
  // Standard input may be a socket, which has no name to open, or a named pipe whose writer has left.
  if (std::filesystem::is_other(path, ignored) && is_open_as(path, STDIN_FILENO) &&
      (::fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) != O_WRONLY) {
    return duplicate(STDIN_FILENO);
  }
  return Descriptor(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

Descriptor Descriptor::for_writing(const std::string& path) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {  // To write at their position, not at the start.
    if (is_open_as(path, stream)) return duplicate(stream);
  }
  std::error_code ignored;
  const bool pipe = std::filesystem::is_fifo(path, ignored);
  while (true) {
    Descriptor file(::open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    if (file || !pipe || errno != ENXIO) return file;
    throw_if_interrupted();
    ::poll(nullptr, 0, kWaitMs);
  }
}

long read_some(int fd, char* bytes, std::size_t most) {
  while (true) {
    await(fd, POLLIN);
    const ssize_t count = ::read(fd, bytes, most);
    if (count >= 0 || !may_retry()) return count;
  }
}

bool write_all(int fd, std::string_view bytes) {
  constexpr std::size_t kBetweenLooks = std::size_t{1} << 24;
  while (!bytes.empty()) {
    throw_if_interrupted();
    const ssize_t written = ::write(fd, bytes.data(), std::min(bytes.size(), kBetweenLooks));
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (may_retry()) {
      await(fd, POLLOUT);
    } else {
      return false;
    }
  }
  return true;
}

bool is_open_as(const std::string& path, int fd) {
  struct stat named{};
  struct stat opened{};
  return ::stat(path.c_str(), &named) == 0 && ::fstat(fd, &opened) == 0 && named.st_dev == opened.st_dev &&
         named.st_ino == opened.st_ino;
}

}  // namespace hexfit
