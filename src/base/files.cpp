#include "base/files.h"

#include <fmt/format.h>
#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/output_files.h"
#include "base/text.h"

namespace hexfit {
namespace {

BadInput cannot_read(const std::string& path, int error = errno) {
  if (path.empty()) return BadInput("the name of a file to read is empty", "give it a name");
  return BadInput(fmt::format("cannot read {}: {}", printable(path), std::strerror(error)),
                  error == EISDIR ? "name a file, not its folder" : "check the path");
}

BadInput too_long(const std::string& path, std::int64_t limit) {
  return BadInput(fmt::format("{} is longer than the limit of {}", printable(path), format_bytes(limit)),
                  "check the path");
}

std::string read_to_end(const std::string& path, std::int64_t limit) {
  const Descriptor file = Descriptor::for_reading(path);
  if (!file) throw cannot_read(path);
  std::string bytes;
  std::error_code no_size;
  if (const auto size = std::filesystem::file_size(path, no_size); !no_size) {
    if (size > limit) throw too_long(path, limit);
    bytes.reserve(size);
  }
  std::array<char, 65536> chunk{};
  while (true) {
    const long count = read_some(file.get(), chunk.data(), chunk.size());
    if (count < 0) throw cannot_read(path);
    if (count == 0) return bytes;
    if (std::ssize(bytes) + count > limit) throw too_long(path, limit);
    bytes.append(chunk.data(), count);
  }
}

struct KeptPipe {
  std::mutex mutex;
  std::shared_ptr<const std::string> bytes;
  std::exception_ptr failure;

  std::shared_ptr<const std::string> read(const std::string& path, std::int64_t limit) {
    const std::scoped_lock lock(mutex);
    try {
      if (!bytes && !failure) bytes = std::make_shared<const std::string>(read_to_end(path, limit));
    } catch (...) {  // Reading on would give only the rest, or wait for ever.
      failure = std::current_exception();
    }
    if (failure) std::rethrow_exception(failure);
    return bytes;
  }
};

/// The pipe that some `KeptPipes` holds under this path, or null; with `make`, a new one in place of null.
std::shared_ptr<KeptPipe> kept_pipe(const std::string& path, bool make) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<KeptPipe>> pipes;
  const std::scoped_lock lock(mutex);
  std::erase_if(pipes, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<KeptPipe> pipe = pipes[path].lock();
  if (!pipe && make) pipes[path] = pipe = std::make_shared<KeptPipe>();
  return pipe;
}

}  // namespace

KeptPipes::KeptPipes(const std::vector<std::string>& paths) {
  std::error_code ignored;
  for (const std::string& path : paths) {
    if (std::filesystem::is_other(path, ignored)) pipes_.push_back(kept_pipe(path, true));
  }
}

std::string read_file(const std::string& path, std::int64_t limit) {
  const std::shared_ptr<KeptPipe> pipe = kept_pipe(path, false);
  return pipe ? *pipe->read(path, limit) : read_to_end(path, limit);
}

std::shared_ptr<const std::string> read_shared(const std::string& path, std::int64_t limit) {
  const std::shared_ptr<KeptPipe> pipe = kept_pipe(path, false);
  return pipe ? pipe->read(path, limit) : std::make_shared<const std::string>(read_to_end(path, limit));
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
  if (in_left != 0) throw BadInput("it starts as UTF-16 but is not valid UTF-16", "save it as UTF-8");
  text.resize(text.size() - out_left);
  return text;
}

std::string read_text(const std::string& path, std::int64_t limit) {
  std::string bytes = read_file(path, limit);
  try {
    return decode_text(std::move(bytes));
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{}: {}", printable(path), error.what()), error.fix());
  }
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFiles files;
  files.add(path, bytes);
  files.commit();
}

}  // namespace hexfit
