#include "base/files.h"

#include <fmt/format.h>
#include <iconv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <future>

#include "base/call_files.h"
#include "base/descriptor.h"
#include "base/output_files.h"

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

Descriptor open_input(const std::string& path) {
  Descriptor file = Descriptor::for_reading(path);
  if (!file) throw cannot_read(path);
  protect_input(path);
  return file;
}

std::string read_to_end(const std::string& path, std::int64_t limit) {
  const Descriptor file = open_input(path);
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

/// What the pipe gave when this call first read it. Reading on would give only the rest, or wait for ever.
FileBytes read_pipe(const std::string& path, std::int64_t limit) {
  std::function<FileBytes()> read = [=] { return owned_bytes(read_to_end(path, limit)); };
  if (CallFiles* call = CallFiles::current) {
    const std::scoped_lock lock(call->mutex);
    read = call->pipes.try_emplace(path, load_once(read)).first->second;
  }
  return read();
}

}  // namespace

void FileBytes::release() const {
  if (!mapped || view.empty()) return;
  const auto into_page = reinterpret_cast<std::uintptr_t>(view.data()) % ::getpagesize();
  ::madvise(const_cast<char*>(view.data()) - into_page, view.size() + into_page, MADV_DONTNEED);
}

FileBytes owned_bytes(std::string bytes) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {*owner, owner};
}

std::function<FileBytes()> load_once(std::function<FileBytes()> load) {
  return [result = std::async(std::launch::deferred, std::move(load)).share()] { return result.get(); };
}

std::string read_file(const std::string& path, std::int64_t limit) {
  std::error_code ignored;
  return std::filesystem::is_other(path, ignored) ? std::string(read_pipe(path, limit).view) : read_to_end(path, limit);
}

FileBytes map_file(const std::string& path) {
  std::error_code no_size;
  const std::size_t size = std::filesystem::file_size(path, no_size);
  void* address = no_size ? MAP_FAILED : ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, open_input(path).get(), 0);
  if (address == MAP_FAILED) return read_pipe(path, kMostFileBytes);
  return {{static_cast<const char*>(address), size},
          std::shared_ptr<void>(address, [size](void* mapped) { ::munmap(mapped, size); }),
          true};
}

FileBytes map_replaced_file(const std::string& path) {
  const CallFiles unrecorded;
  return map_file(path);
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
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw BadInput(fmt::format("it is UTF-16, which cannot be converted here: {}", std::strerror(errno)),
                   "save it as UTF-8");
  }
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) throw BadInput("it starts as UTF-16 but is not valid UTF-16", "save it as UTF-8");
  text.resize(text.size() - out_left);
  return text;
}

std::string read_text(const std::string& path, std::int64_t limit) {
  std::string bytes = read_file(path, limit);
  return naming_file(path, [&] { return decode_text(std::move(bytes)); });
}

void write_file(const std::string& path, std::string_view bytes) {
  write_files({{path, std::vector{lazy_bytes({bytes})}}});
}

}  // namespace hexfit
