#include "target/names.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <iterator>

#include "base/ranges.h"
#include "base/text.h"

namespace hexfit {
namespace {

using NameWords = std::vector<std::string>;

constexpr auto kBrands =
    std::to_array<std::string_view>({"qualcomm", "snapdragon", "dragonwing", "samsung", "galaxy", "google"});
/// Other words that tell no two chips apart.
constexpr auto kFillers =
    std::to_array<std::string_view>({"r", "tm", "qti", "technologies", "inc", "for", "mobile", "platform", "5g"});

bool is_digit(unsigned char letter) { return std::isdigit(letter) != 0; }

/// In lower case, with "+" as the word "plus".
NameWords words_of(std::string_view name) {
  NameWords words(1);
  for (const char letter : lower_case(name)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
      words.back() += letter;
      continue;
    }
    if (letter == '+') words.emplace_back("plus");
    words.emplace_back();
  }
  std::erase(words, "");
  return words;
}

NameWords telling_words_of(std::string_view name) {
  NameWords words = words_of(name);
  std::erase_if(words, [](const std::string& word) { return contains(kBrands, word) || contains(kFillers, word); });
  return words;
}

std::string joined(std::span<const std::string> words, std::string_view between = "") {
  return fmt::format("{}", fmt::join(words, between));
}

std::string digits_of(std::string_view name) {
  std::string digits = plain_name(name);
  std::erase_if(digits, [](char letter) { return !is_digit(letter); });
  return digits;
}

/// Such as "sm8650" or "x1e80100". No marketing name has so many digits.
bool is_part_number(std::string_view word) { return std::ranges::count_if(word, is_digit) >= 4; }

/// What may follow a part number: the "3", "ab" and "p" of "SM8750-3-AB" and "SM8750P".
bool is_grade(const std::string& word) {
  const bool speed_bin = word.size() == 2 && word[0] == 'a' && !is_digit(word[1]);
  return speed_bin || word == "p" || (word.size() == 1 && is_digit(word[0]));
}

/// The chip with this part number, which may end in the letters of a grade, or lack its final "p".
std::optional<std::size_t> chip_numbered(const std::string& part, std::span<const ChipNames> chips) {
  if (!is_part_number(part)) return std::nullopt;
  if (const auto chip = chip_named(part, chips)) return chip;
  const std::size_t number_end = part.find_last_of("0123456789") + 1;
  if (number_end == part.size()) return chip_named(part + "p", chips);
  return is_grade(part.substr(number_end)) ? chip_named(part.substr(0, number_end), chips) : std::nullopt;
}

/// Whether the words around a part number say nothing against its chip.
bool agrees(NameWords before, std::span<const std::string> after, const ChipNames& chip) {
  const auto is_name = [&](auto rest) {
    NameWords words = before;
    words.insert(words.end(), rest, after.end());
    return words.empty() || chip_named(joined(words), {&chip, 1}).has_value();
  };
  // A name may start with what looks like a grade, as in "SM8650-AB 8 Gen 3".
  for (auto rest = after.begin();; ++rest) {
    if (is_name(rest)) return true;
    if (rest == after.end() || !is_grade(*rest)) return false;
  }
}

}  // namespace

std::string plain_name(std::string_view name) {
  std::string letters = joined(telling_words_of(name));
  for (const std::string_view brand : kBrands) {  // Typed without spaces.
    if (letters.starts_with(brand)) letters.erase(0, brand.size());
  }
  return letters;
}

std::string upper_case_part(std::string_view part) {
  std::string upper(part);
  for (char& letter : upper) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return upper;
}

std::optional<std::size_t> chip_named(std::string_view name, std::span<const ChipNames> chips) {
  const std::string wanted = plain_name(name);
  for (std::size_t chip = 0; chip < chips.size(); ++chip) {
    if (std::ranges::any_of(chips[chip], [&](const std::string& one) { return plain_name(one) == wanted; }))
      return chip;
  }
  return std::nullopt;
}

std::optional<std::size_t> chip_described(std::string_view text, std::span<const ChipNames> chips) {
  constexpr std::size_t kMostWords = 20;
  constexpr std::size_t kMostWordsOfPart = 3;  // As in "X1E-80-100".
  const NameWords all = telling_words_of(text);
  if (all.size() > kMostWords) return std::nullopt;
  const std::span words(all);
  for (std::size_t first = 0; first < words.size(); ++first) {
    for (std::size_t count = 1; count <= std::min(kMostWordsOfPart, words.size() - first); ++count) {
      const std::string part = joined(words.subspan(first, count));
      const std::optional<std::size_t> chip = chip_numbered(part, chips);
      if (!chip) continue;
      // Windows words the rest differently from one laptop to the next: "X 12-core X1E80100 @ 3.40 GHz".
      const bool of_laptop = part.starts_with('x');
      const auto before = words.first(first);
      if (of_laptop || agrees({before.begin(), before.end()}, words.subspan(first + count), chips[*chip])) return chip;
    }
  }
  return std::nullopt;
}

std::optional<std::string> name_meant(std::string_view name, std::span<const ChipNames> chips) {
  const std::string digits = digits_of(name);
  std::vector<std::string> names;
  for (const ChipNames& chip : chips) {
    std::ranges::copy_if(chip, std::back_inserter(names), [&](const auto& one) { return digits_of(one) == digits; });
  }
  // The slip may be in a brand, or the brand may be left out.
  for (const auto split : {telling_words_of, words_of}) {
    const std::string typed = joined(split(name), " ");
    // The first rival is one edit further than a slip can be, so it wins unless a name is nearer. Three edits would
    // let "Galaxy S24 FE", which has another chip, pass for "Galaxy S24".
    const std::size_t most_edits = std::min<std::size_t>(2, typed.size() / 4);
    std::vector<std::string> rivals{std::string(most_edits + 1, '#') + typed};
    for (const std::string& one : names) rivals.push_back(joined(split(one), " "));
    const auto best = std::ranges::find(rivals, nearest(typed, rivals));
    if (best != rivals.begin()) return names[best - rivals.begin() - 1];
  }
  return std::nullopt;
}

}  // namespace hexfit
