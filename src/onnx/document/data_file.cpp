#include "onnx/document/data_file.h"

#include "base/dims.h"
#include "onnx/document/skim.h"

namespace hexfit::file {
namespace {

constexpr std::int64_t kPage = 4096;  // ONNX Runtime maps external weights that start on one.
constexpr std::int64_t kReadAtOnce = 4096 * kPage;

/// Every weight that goes into a data file is longer than what is hashed.
std::size_t hash_of_start(std::string_view bytes) {
  return std::hash<std::string_view>()(bytes.substr(0, kMostKeptBytes));
}

bool same_bytes(const FileBytes& a, const FileBytes& b) {
  bool same = a.view.size() == b.view.size();
  for (std::int64_t at = 0; same && at < std::ssize(a.view); at += kReadAtOnce) {
    same = a.part(at, kReadAtOnce).view == b.part(at, kReadAtOnce).view;
    a.part(at, kReadAtOnce).release();
    b.part(at, kReadAtOnce).release();
  }
  return same;
}

}  // namespace

DataFile::DataFile(std::string location, FileBytes earlier)
    : earlier_(std::move(earlier)),
      file_(std::move(location), std::vector<LazyBytes>{}),
      size_(std::ssize(earlier_.view)) {
  if (size_ > 0) file_.pieces.push_back(lazy_bytes(earlier_));
  for (std::int64_t offset = 0; offset < size_; offset += kPage) {
    pages_.emplace(hash_of_start(earlier_.view.substr(offset)), offset);
    if (offset % kReadAtOnce == 0) earlier_.release();
  }
}

std::int64_t DataFile::place(const LazyBytes& bytes) {
  if (!pages_.empty()) {
    const FileBytes wanted = bytes.load();
    for (auto [page, end] = pages_.equal_range(hash_of_start(wanted.view)); page != end; ++page) {
      if (same_bytes(earlier_.part(page->second, bytes.size), wanted)) return page->second;
    }
  }
  static constexpr std::array<char, kPage> kZeros{};
  const std::int64_t offset = round_up(size_, kPage);
  file_.pieces.insert(file_.pieces.end(), {lazy_bytes({std::string_view(kZeros.data(), offset - size_)}), bytes});
  size_ = offset + bytes.size;
  return offset;
}

}  // namespace hexfit::file
