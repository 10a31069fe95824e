#include "onnx/document/file_bytes.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <functional>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "ir/builder.h"

namespace hexfit {
namespace {

class PackedConstant final : public Constant {
 public:
  PackedConstant(std::function<FileBytes()> bytes, const Dims& shape, DType type)
      : bytes_(std::move(bytes)), shape_(shape), type_(type) {}

  [[nodiscard]] bool available() const override { return true; }

  [[nodiscard]] std::shared_ptr<const Patch> load() const override {
    const FileBytes bytes = bytes_();
    if (std::ssize(bytes.view) < packed_bytes(type_, shape_.product())) {
      throw BadInput("a file of weights became shorter while it was in use");
    }
    auto patch = std::make_shared<Patch>(Patch::filled(Box::whole(shape_), 0));
    for (std::int64_t i = 0; i < std::ssize(patch->values); ++i) {
      patch->values[i] = load_element(type_, bytes.view.data(), i);
    }
    return patch;
  }

 private:
  std::function<FileBytes()> bytes_;
  Dims shape_;
  DType type_;
};

/// Nothing unless it is a regular file.
std::optional<std::int64_t> file_size(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

/// Judged by the text alone, so that the symbolic links of a Hugging Face cache still open.
bool leaves_folder(std::string_view location) {
  const bool drive = location.size() > 1 && location[1] == ':';
  if (location.starts_with('/') || location.starts_with('\\') || drive) return true;
  if (location.find('\0') != std::string_view::npos) return true;
  while (true) {
    const std::size_t end = location.find_first_of("/\\");
    if (location.substr(0, end) == "..") return true;
    if (end == std::string_view::npos) return false;
    location.remove_prefix(end + 1);
  }
}

}  // namespace

FileBytes map_file(const std::string& path) {
  const auto size = static_cast<std::size_t>(file_size(path).value_or(0));
  const int descriptor = size > 0 ? open(path.c_str(), O_RDONLY | O_CLOEXEC) : -1;
  if (descriptor >= 0) {
    void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (address != MAP_FAILED) {
      return {{static_cast<const char*>(address), size},
              std::shared_ptr<void>(address, [size](void* mapped) { munmap(mapped, size); })};
    }
  }
  const auto bytes = read_shared(path);
  return {*bytes, bytes};
}

ConstantPtr packed_constant(FileBytes bytes, const Dims& shape, DType type) {
  return std::make_shared<PackedConstant>([bytes = std::move(bytes)] { return bytes; }, shape, type);
}

ExternalFile::ExternalFile(const std::optional<std::string>& folder, const std::string& location)
    : path_(folder.value_or("") + location) {
  if (leaves_folder(location)) {
    throw BadInput(fmt::format("the external data path \"{}\" leads out of the model's folder", printable(location)),
                   "save the model again with its weights beside it");
  }
  if (folder) size_ = file_size(path_);
}

ConstantPtr ExternalFile::constant(const std::string& name, std::int64_t offset, const Dims& shape, DType type) const {
  if (!size_ || offset > *size_ - packed_bytes(type, shape.product())) {
    return absent_constant(fmt::format("the weight \"{}\" is absent: its file {} {}", printable(name), printable(path_),
                                       size_ ? "is too short" : "does not exist"));
  }
  auto bytes = [file = shared_from_this(), offset] {
    FileBytes part = file->bytes();
    part.view.remove_prefix(std::min<std::size_t>(offset, part.view.size()));
    return part;
  };
  return std::make_shared<PackedConstant>(std::move(bytes), shape, type);
}

FileBytes ExternalFile::bytes() const {
  const std::scoped_lock lock(mutex_);
  if (!mapped_.owner) mapped_ = map_file(path_);
  return mapped_;
}

}  // namespace hexfit
