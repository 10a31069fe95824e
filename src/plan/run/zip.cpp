// ZIP archives, as far as NumPy writes them: stored or deflated members, with 64-bit sizes.
#define MINIZ_NO_ZLIB_COMPATIBLE_NAMES
#include <fmt/format.h>
#include <miniz/miniz.h>

#include <ctime>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "plan/run/npz.h"

namespace hexfit {
namespace {

constexpr std::uint64_t kMostUnzippedBytes = std::uint64_t{1} << 33;

struct Archive : mz_zip_archive {
  Archive() : mz_zip_archive{} {}
  Archive(const Archive&) = delete;
  ~Archive() { mz_zip_end(this); }

  void check(mz_bool succeeded) const {
    if (succeeded != 0) return;
    throw_if_interrupted();
    if (m_last_error == MZ_ZIP_ALLOC_FAILED || m_last_error == MZ_ZIP_WRITE_CALLBACK_FAILED) throw std::bad_alloc();
    if (m_last_error == MZ_ZIP_UNSUPPORTED_ENCRYPTION) throw BadInput("it is encrypted");
    if (m_last_error == MZ_ZIP_UNSUPPORTED_METHOD) throw BadInput("it is compressed by a method other than deflate");
    throw BadInput(fmt::format("it is cut short or damaged ({})", mz_zip_get_error_string(m_last_error)));
  }
};

/// miniz's callback. The string grows only as data really comes, so a size that lies costs no memory.
std::size_t write_to_string(void* string, mz_uint64 offset, const void* data, std::size_t size) noexcept try {
  static_cast<std::string*>(string)->replace(offset, size, static_cast<const char*>(data), size);
  return interrupted() ? 0 : size;
} catch (const std::exception&) {
  return 0;
}

}  // namespace

std::vector<ZipMember> unzip(std::string_view archive) {
  Archive reader;
  const mz_bool opened = mz_zip_reader_init_mem(&reader, archive.data(), archive.size(), 0);
  if (opened == 0 && !archive.starts_with("PK")) throw BadInput("it is not a ZIP archive");
  reader.check(opened);
  std::vector<ZipMember> members;
  std::uint64_t room = kMostUnzippedBytes;
  std::uint64_t unread = archive.size();  // Members that share their data would multiply it.
  for (mz_uint i = 0; i < reader.m_total_files; ++i) {
    mz_zip_archive_file_stat entry;
    reader.check(mz_zip_reader_file_stat(&reader, i, &entry));
    if (entry.m_comp_size > unread) throw BadInput("it is cut short or damaged");
    if (entry.m_uncomp_size > room)
      throw BadInput(fmt::format("it holds more than the limit of {}", format_bytes(kMostUnzippedBytes)));
    room -= entry.m_uncomp_size;
    unread -= entry.m_comp_size;
    auto& [name, bytes] = members.emplace_back();
    name.resize(mz_zip_reader_get_filename(&reader, i, nullptr, 0));
    name.resize(mz_zip_reader_get_filename(&reader, i, name.data(), name.size()) - 1);
    reader.check(mz_zip_reader_extract_to_callback(&reader, i, write_to_string, &bytes, 0));
  }
  return members;
}

std::string zip(const std::vector<ZipMember>& members) {
  std::tm date{.tm_hour = 12, .tm_mday = 1, .tm_year = 80, .tm_isdst = -1};  // So that equal arrays give equal files.
  std::time_t time = std::mktime(&date);
  std::string archive;
  Archive writer;
  writer.m_pWrite = write_to_string;
  writer.m_pIO_opaque = &archive;
  writer.check(mz_zip_writer_init_v2(&writer, 0, MZ_ZIP_FLAG_WRITE_ZIP64));
  for (const auto& [name, bytes] : members) {
    if (name.size() > 0xFFFF) throw BadInput("a name is longer than the 65,535 bytes that a ZIP archive allows");
    const std::string accepted = name.starts_with('/') ? "_" + name.substr(1) : name;
    const mz_uint flags = printable(name) == name ? 0 : MZ_ZIP_FLAG_ASCII_FILENAME;
    writer.check(mz_zip_writer_add_mem_ex_v2(&writer, accepted.c_str(), bytes.data(), bytes.size(), nullptr, 0, flags,
                                             0, 0, &time, nullptr, 0, nullptr, 0));
  }
  writer.check(mz_zip_writer_finalize_archive(&writer));
  // Tensors are often named "/layer/output", but miniz takes no leading slash. It is put back into both headers.
  constexpr std::size_t kLocalNameOffset = 30;
  constexpr std::size_t kCentralNameOffset = 46;
  for (mz_uint i = 0; i < members.size(); ++i) {
    if (!members[i].name.starts_with('/')) continue;
    mz_zip_archive_file_stat entry;
    writer.check(mz_zip_reader_file_stat(&writer, i, &entry));
    archive[entry.m_local_header_ofs + kLocalNameOffset] = '/';
    archive[writer.m_central_directory_file_ofs + entry.m_central_dir_ofs + kCentralNameOffset] = '/';
  }
  return archive;
}

}  // namespace hexfit
