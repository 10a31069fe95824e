#include "onnx/document/skim.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "onnx/document/limits.h"

namespace hexfit {
namespace {

enum class Message : std::uint8_t { kModel, kFunction, kGraph, kNode, kAttribute, kTensor };

/// The fields of onnx.proto that lead to tensors.
struct Edge {
  Message from;
  std::uint64_t field;
  Message to;
};
constexpr std::array<Edge, 8> kEdges{{
    {Message::kModel, 7, Message::kGraph},
    {Message::kModel, 25, Message::kFunction},
    {Message::kFunction, 7, Message::kNode},
    {Message::kGraph, 1, Message::kNode},
    {Message::kGraph, 5, Message::kTensor},
    {Message::kNode, 5, Message::kAttribute},
    {Message::kAttribute, 5, Message::kTensor},
    {Message::kAttribute, 6, Message::kGraph},
}};

// Fields of TensorProto. Packed floats and doubles have the same bytes as raw data.
constexpr std::uint64_t kFloatData = 4;
constexpr std::uint64_t kRawData = 9;
constexpr std::uint64_t kDoubleData = 10;
constexpr std::uint64_t kExternalData = 13;

enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

std::optional<std::uint64_t> take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= static_cast<std::uint64_t>(byte & 0x7FU) << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

/// The bytes that follow a tag; none for a varint, which is skipped.
std::optional<std::string_view> take_payload(std::string_view& bytes, std::uint64_t wire_type) {
  std::optional<std::uint64_t> length;
  if (wire_type == kVarint && take_varint(bytes)) length = 0;
  if (wire_type == kFixed64) length = 8;
  if (wire_type == kFixed32) length = 4;
  if (wire_type == kDelimited) length = take_varint(bytes);
  if (!length || *length > bytes.size()) return std::nullopt;
  const std::string_view payload = bytes.substr(0, *length);
  bytes.remove_prefix(*length);
  return payload;
}

std::string field_header(std::uint64_t field, std::uint64_t length) {
  std::string header;
  for (std::uint64_t value : {field << 3 | kDelimited, length}) {
    for (; value >= 0x80; value >>= 7) header.push_back(static_cast<char>(value | 0x80U));
    header.push_back(static_cast<char>(value));
  }
  return header;
}

std::string field_bytes(std::uint64_t field, std::string_view payload) {
  return field_header(field, payload.size()).append(payload);
}

/// Copies a model's wire format, exchanging some fields of its tensors and correcting the lengths around them.
class WireCopier {
 public:
  /// Bytes that belong at `offset` of the copy and count in its lengths, but are not copied into it.
  struct Insertion {
    std::size_t offset;
    LazyBytes bytes;
  };
  /// Gets a field of a tensor. It appends a replacement to `out` and returns true, or leaves the field be.
  std::function<bool(std::uint64_t field, std::string_view payload, std::string& out)> exchange;
  std::vector<Insertion> insertions;

  bool copy(Message message, std::string_view bytes, int graphs, std::string& out) {
    if (message == Message::kGraph && ++graphs > kMaxNesting) throw OverLimit("levels of subgraphs", kMaxNesting);
    if (message == Message::kNode && ++nodes_ > kMaxNodes) throw OverLimit("nodes", kMaxNodes);
    while (!bytes.empty()) {
      const char* start = bytes.data();
      const std::optional<std::uint64_t> tag = take_varint(bytes);
      if (!tag || *tag >> 3 == 0) return false;
      const std::optional<std::string_view> payload = take_payload(bytes, *tag & 7U);
      if (!payload) return false;
      const bool delimited = (*tag & 7U) == kDelimited;
      if (delimited && ++entries_ > kMaxFileEntries) throw OverLimit("entries in its graph", kMaxFileEntries);
      const auto* edge =
          std::ranges::find_if(kEdges, [&](Edge e) { return e.from == message && e.field == *tag >> 3; });
      if (delimited && edge != kEdges.end()) {
        if (!copy_nested(*edge, *payload, graphs, out)) return false;
      } else if (message != Message::kTensor || !exchange(*tag >> 3, *payload, out)) {
        kept_ += bytes.data() - start;
        if (kept_ > kMaxGraphBytes) throw OverLimit("bytes beside its raw weights", kMaxGraphBytes);
        out += std::string_view(start, bytes.data() - start);
      }
    }
    return true;
  }

 private:
  bool copy_nested(const Edge& edge, std::string_view bytes, int graphs, std::string& out) {
    const std::size_t first = insertions.size();
    std::string inner;
    if (!copy(edge.to, bytes, graphs, inner)) return false;
    std::size_t length = inner.size();
    for (const Insertion& insertion : std::span(insertions).subspan(first)) length += insertion.bytes.size;
    out += field_header(edge.field, length);
    for (Insertion& insertion : std::span(insertions).subspan(first)) insertion.offset += out.size();
    out += inner;
    return true;
  }

  std::int64_t nodes_ = 0;
  std::int64_t entries_ = 0;
  std::int64_t kept_ = 0;
};

}  // namespace

std::optional<std::string> without_inline_weights(std::string_view model) {
  WireCopier copier;
  copier.exchange = [&](std::uint64_t field, std::string_view data, std::string& out) {
    if (data.size() <= kMostKeptBytes || (field != kRawData && field != kFloatData && field != kDoubleData))
      return false;
    const std::string place = std::to_string(data.data() - model.data()) + " " + std::to_string(data.size());
    out += field_bytes(kExternalData, field_bytes(1, kInPlaceKey) + field_bytes(2, place));
    return true;
  };
  std::string lean;
  if (!copier.copy(Message::kModel, model, 0, lean)) return std::nullopt;
  return lean;
}

std::vector<LazyBytes> with_inline_weights(std::string_view lean, const std::vector<LazyBytes>& weights) {
  const std::string key = field_bytes(1, kInPlaceKey);
  WireCopier copier;
  copier.exchange = [&](std::uint64_t field, std::string_view entry, std::string& out) {
    if (field != kExternalData || !entry.starts_with(key)) return false;
    const LazyBytes& data = weights.at(std::stoul(std::string(entry.substr(key.size() + 2))));  // After tag and length.
    out += field_header(kRawData, data.size);
    copier.insertions.push_back({out.size(), data});
    return true;
  };
  std::string copy;
  if (!copier.copy(Message::kModel, lean, 0, copy)) throw BadInput("the model has a field that cannot be written back");
  std::vector<LazyBytes> pieces;
  std::size_t done = 0;
  for (const auto& [offset, bytes] : copier.insertions) {
    pieces.insert(pieces.end(), {lazy_bytes(owned_bytes(copy.substr(done, offset - done))), bytes});
    done = offset;
  }
  pieces.push_back(lazy_bytes(owned_bytes(copy.substr(done))));
  return pieces;
}

}  // namespace hexfit
