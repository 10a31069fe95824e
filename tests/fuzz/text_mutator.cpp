#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "mutators.h"

namespace hexfit::fuzz {
namespace {

struct Token {
  std::size_t first = 0;
  std::size_t size = 0;
};

std::size_t closing_quote(const std::string& text, std::size_t at) {
  for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
  return at;
}

/// Numbers, and quoted words that are not the keys of JSON.
std::vector<Token> values_in(const std::string& text) {
  std::vector<Token> tokens;
  for (std::size_t at = 0, end = 0; (at = text.find_first_of("\"-0123456789", end)) != std::string::npos;) {
    end = text[at] == '"' ? closing_quote(text, at) + 1 : text.find_first_not_of("0123456789.e", at + 1);
    end = std::min(end, text.size());
    if (text[end] != ':') tokens.push_back({at, end - at});
  }
  return tokens;
}

std::string other_value(const std::string& old, const std::string& neighbour, Dice& dice) {
  static constexpr std::array kStrangers{"[]", "{}", "[[]]", "null", "true", "\"\"", "1e308", "18446744073709551615"};
  const int kind = dice.below(12);
  if (kind == 0) return dice.among(kStrangers);
  if (kind == 1) return "[" + old + "]";
  if (kind == 2) return old + "," + neighbour;
  if (kind == 3 || old[0] == '"') return neighbour;
  if (kind == 4) return fmt::format("{}", dice.real());
  std::int64_t number = 0;
  std::from_chars(old.data(), old.data() + old.size(), number);
  return std::to_string(dice.integer(number));
}

std::string with_line_changed(std::string text, std::size_t within, Dice& dice) {
  const std::size_t first = text.rfind('\n', within) + 1;
  const std::size_t size = std::min(text.find('\n', first), text.size()) + 1 - first;
  return dice.one_in(2) ? text.erase(first, size) : text.insert(first, text.substr(first, size));
}

}  // namespace

std::string mutate_text(std::string text, Dice& dice) {
  const std::vector<Token> tokens = values_in(text);
  if (tokens.empty()) return text;
  const Token token = dice.among(tokens);
  const Token other = dice.among(tokens);
  if (dice.one_in(16)) return with_line_changed(std::move(text), token.first, dice);
  if (dice.one_in(16)) return text.erase(token.first, token.size + 1);
  const std::string old = text.substr(token.first, token.size);
  const std::string value = other_value(old, text.substr(other.first, other.size), dice);
  if (!dice.one_in(6)) return text.replace(token.first, token.size, value);
  // Sizes that must agree are changed together.
  for (auto same = tokens.rbegin(); same != tokens.rend(); ++same) {
    if (text.compare(same->first, same->size, old) == 0) text.replace(same->first, same->size, value);
  }
  return text;
}

}  // namespace hexfit::fuzz
