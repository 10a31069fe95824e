#include "plan/run/zip.h"

#define ZLIB_CONST
#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <memory>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"

namespace hexfit {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kCentralHeader = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kEnd64 = "PK\6\6";
constexpr std::string_view kEnd64Locator = "PK\6\7";
constexpr std::uint64_t kSeeZip64 = 0xFFFFFFFF;  ///< In a 32-bit field: the value is in the extra field.
constexpr std::uint64_t kZip64Tag = 1;
constexpr std::uint64_t kStored = 0;
constexpr std::uint64_t kDeflated = 8;
constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 33;

std::string_view part(std::string_view bytes, std::uint64_t start, std::uint64_t length) {
  if (start > bytes.size() || length > bytes.size() - start) throw BadInput("it is cut short or damaged");
  return bytes.substr(start, length);
}

std::uint64_t number(std::string_view bytes, std::uint64_t start, int width) {
  const std::string_view digits = part(bytes, start, width);
  std::uint64_t value = 0;
  for (int i = width - 1; i >= 0; --i) value = value << 8 | static_cast<unsigned char>(digits[i]);
  return value;
}

std::string_view record(std::string_view archive, std::uint64_t start, std::string_view signature) {
  if (part(archive, start, signature.size()) != signature) throw BadInput("it is cut short or damaged");
  return archive.substr(start);
}

std::uint64_t checksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

/// The output grows only as data really comes, so a size that lies costs no memory.
std::string inflated(std::string_view packed, std::uint64_t size) {
  constexpr std::size_t kChunk = 1 << 20;
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, inflateEnd);
  std::string bytes;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    throw_if_interrupted();
    const std::string_view chunk = packed.substr(stream.total_in, kChunk);
    stream.next_in = reinterpret_cast<const Bytef*>(chunk.data());
    stream.avail_in = chunk.size();
    stream.avail_out = std::min<std::uint64_t>(kChunk, size - stream.total_out + 1);
    bytes.resize(stream.total_out + stream.avail_out);
    stream.next_out = reinterpret_cast<Bytef*>(bytes.data() + stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
    if ((status != Z_OK && status != Z_STREAM_END) || stream.total_out > size) {
      throw BadInput("its compressed data is damaged");
    }
  }
  bytes.resize(stream.total_out);
  return bytes;
}

struct Extent {
  std::uint64_t size = 0;
  std::uint64_t packed = 0;
  std::uint64_t offset = 0;
};

Extent read_extent(std::string_view header, std::string_view extra) {
  Extent extent{number(header, 24, 4), number(header, 20, 4), number(header, 42, 4)};
  for (std::uint64_t at = 0; at + 4 <= extra.size(); at += 4 + number(extra, at + 2, 2)) {
    if (number(extra, at, 2) != kZip64Tag) continue;
    std::uint64_t next = at + 4;
    for (std::uint64_t* field : {&extent.size, &extent.packed, &extent.offset}) {
      if (*field != kSeeZip64) continue;
      *field = number(extra, next, 8);
      next += 8;
    }
  }
  return extent;
}

std::string read_member(std::string_view archive, std::string_view header, const Extent& extent) {
  const std::uint64_t method = number(header, 10, 2);
  if ((number(header, 8, 2) & 1) != 0) throw BadInput("it is encrypted");
  if (method != kStored && method != kDeflated) throw BadInput("it is compressed by a method other than deflate");
  const std::string_view local = record(archive, extent.offset, kLocalHeader);
  const std::string_view packed = part(local, 30 + number(local, 26, 2) + number(local, 28, 2), extent.packed);
  std::string bytes = method == kStored ? std::string(packed) : inflated(packed, extent.size);
  if (bytes.size() != extent.size || checksum(bytes) != number(header, 16, 4)) {
    throw BadInput("its data does not match its checksum");
  }
  return bytes;
}

struct Field {
  std::uint64_t value;
  int width;
};

void append(std::string& out, std::initializer_list<Field> fields) {
  for (const auto& [value, width] : fields) {
    for (int i = 0; i < width; ++i) out.push_back(static_cast<char>(value >> (8 * i)));
  }
}

}  // namespace

std::vector<ZipMember> unzip(std::string_view archive) {
  const std::size_t end = archive.rfind(kEnd);
  if (end == std::string_view::npos) {
    throw BadInput(archive.starts_with(kLocalHeader) ? "it is cut short" : "it is not a ZIP archive");
  }
  std::uint64_t count = number(archive, end + 10, 2);
  std::uint64_t at = number(archive, end + 16, 4);
  if (end >= 20 && archive.substr(end - 20).starts_with(kEnd64Locator)) {
    const std::string_view end64 = record(archive, number(archive, end - 12, 8), kEnd64);
    count = number(end64, 32, 8);
    at = number(end64, 48, 8);
  }
  std::vector<ZipMember> members;
  std::uint64_t room = kMostBytes;
  std::uint64_t unread = archive.size();  // Members that share their data would multiply it.
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::string_view header = record(archive, at, kCentralHeader);
    const std::string_view name = part(header, 46, number(header, 28, 2));
    const std::string_view extra = part(header, 46 + name.size(), number(header, 30, 2));
    const Extent extent = read_extent(header, extra);
    if (extent.packed > unread) throw BadInput("it is cut short or damaged");
    if (extent.size > room) throw BadInput(fmt::format("it holds more than the limit of {}", format_bytes(kMostBytes)));
    room -= extent.size;
    unread -= extent.packed;
    members.push_back({std::string(name), read_member(archive, header, extent)});
    at += 46 + name.size() + extra.size() + number(header, 32, 2);
  }
  return members;
}

std::string zip(const std::vector<ZipMember>& members) {
  constexpr Field kVersion{45, 2};  // The first with 64-bit sizes, which every member is given.
  constexpr Field kUtf8Names{1 << 11, 2};
  constexpr Field kFixedDate{0x21 << 16, 4};  // 1 January 1980, so that equal arrays give equal files.
  std::string archive;
  std::string directory;
  for (const auto& [name, bytes] : members) {
    if (name.size() > 0xFFFF) throw BadInput("a name is longer than the 65,535 bytes that a ZIP archive allows");
    const bool utf8 = printable(name) == name;
    std::string common;
    append(common, {kVersion, utf8 ? kUtf8Names : Field{0, 2}, {kStored, 2}, kFixedDate, {checksum(bytes), 4}});
    append(common, {{kSeeZip64, 4}, {kSeeZip64, 4}, {name.size(), 2}});

    append(directory.append(kCentralHeader), {kVersion});
    append(directory.append(common), {{28, 2}, {0, 2}, {0, 2}, {0, 2}, {0, 4}, {kSeeZip64, 4}});
    append(directory.append(name),
           {{kZip64Tag, 2}, {24, 2}, {bytes.size(), 8}, {bytes.size(), 8}, {archive.size(), 8}});

    append(archive.append(kLocalHeader).append(common), {{20, 2}});
    append(archive.append(name), {{kZip64Tag, 2}, {16, 2}, {bytes.size(), 8}, {bytes.size(), 8}});
    archive += bytes;
  }
  const std::uint64_t start = archive.size();
  const Field count{members.size(), 8};
  append(archive.append(directory).append(kEnd64),
         {{44, 8}, kVersion, kVersion, {0, 8}, count, count, {directory.size(), 8}, {start, 8}});
  append(archive.append(kEnd64Locator), {{0, 4}, {start + directory.size(), 8}, {1, 4}});
  append(archive.append(kEnd), {{0, 4}, {0xFFFF, 2}, {0xFFFF, 2}, {kSeeZip64, 4}, {kSeeZip64, 4}, {0, 2}});
  return archive;
}

}  // namespace hexfit
