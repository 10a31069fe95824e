// What C++20's ranges lack.
#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <type_traits>
#include <vector>

namespace hexfit {

/// The first item whose `key` equals `value`, or null.
template <typename Items, typename Value, typename Key>
[[nodiscard]] auto* find_by(Items& items, const Value& value, Key key) {
  const auto found = std::find_if(std::begin(items), std::end(items), [&](auto& item) { return item.*key == value; });
  return found == std::end(items) ? nullptr : &*found;
}

template <typename Items, typename Value>
[[nodiscard]] bool contains(const Items& items, const Value& value) {
  return std::find(std::begin(items), std::end(items), value) != std::end(items);
}

/// `convert(item)` for each item, in order. `convert` may be a pointer to a member.
template <typename Items, typename Convert>
[[nodiscard]] auto mapped(const Items& items, Convert convert) {
  std::vector<std::decay_t<std::invoke_result_t<Convert&, decltype(*std::begin(items))>>> result;
  result.reserve(std::size(items));
  for (const auto& item : items) result.push_back(std::invoke(convert, item));
  return result;
}

/// The items that `keep` accepts, in order.
template <typename Item, typename Keep>
[[nodiscard]] std::vector<Item> filtered(const std::vector<Item>& items, Keep keep) {
  std::vector<Item> result;
  std::copy_if(items.begin(), items.end(), std::back_inserter(result), keep);
  return result;
}

template <typename Item>
void sort_unique(std::vector<Item>& items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

}  // namespace hexfit
