#include "onnx/document/skim.h"

#include <array>
#include <cstdint>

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
/// Smaller tensors hold shapes and axes; they stay, and so count towards the model's hash.
constexpr std::size_t kKeptBytes = 1024;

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

void put_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80U));
  out.push_back(static_cast<char>(value));
}

void put_field(std::string& out, std::uint64_t field, std::string_view payload) {
  put_varint(out, field << 3 | kDelimited);
  put_varint(out, payload.size());
  out += payload;
}

class Skimmer {
 public:
  explicit Skimmer(const char* origin) : origin_(origin) {}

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
      if (const Edge* edge = delimited ? edge_of(message, *tag >> 3) : nullptr) {
        std::string inner;
        if (!copy(edge->to, *payload, graphs, inner)) return false;
        put_field(out, edge->field, inner);
      } else if (message == Message::kTensor && is_bulk(*tag >> 3, *payload)) {
        put_field(out, kExternalData, reference_to(*payload));
      } else {
        kept_ += bytes.data() - start;
        if (kept_ > kMaxGraphBytes) throw OverLimit("bytes beside its raw weights", kMaxGraphBytes);
        out += std::string_view(start, bytes.data() - start);
      }
    }
    return true;
  }

 private:
  static const Edge* edge_of(Message message, std::uint64_t field) {
    for (const Edge& edge : kEdges) {
      if (edge.from == message && edge.field == field) return &edge;
    }
    return nullptr;
  }

  static bool is_bulk(std::uint64_t field, std::string_view payload) {
    return payload.size() > kKeptBytes && (field == kRawData || field == kFloatData || field == kDoubleData);
  }

  [[nodiscard]] std::string reference_to(std::string_view payload) const {
    std::string entry;
    put_field(entry, 1, kInPlaceKey);
    put_field(entry, 2, std::to_string(payload.data() - origin_) + " " + std::to_string(payload.size()));
    return entry;
  }

  const char* origin_;
  std::int64_t nodes_ = 0;
  std::int64_t entries_ = 0;
  std::int64_t kept_ = 0;
};

}  // namespace

std::optional<std::string> without_inline_weights(std::string_view model) {
  std::string lean;
  const char* const origin = model.data();  // Offsets count from here.
  if (!Skimmer(origin).copy(Message::kModel, model, 0, lean)) return std::nullopt;
  return lean;
}

}  // namespace hexfit
