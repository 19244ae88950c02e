#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

// What a page keeps of a list that is too long to show.

namespace speedmatrix::detail {

/// At most `most` places from 0 to `size` - 1, evenly apart, with both ends.
inline std::vector<std::size_t> spread_places(std::size_t size, std::size_t most) {
  std::vector<std::size_t> places(std::min(size, most));
  for (std::size_t i = 1; i < places.size(); ++i) places[i] = i * (size - 1) / (places.size() - 1);
  return places;
}

template <class T>
std::vector<T> evenly_spread(const std::vector<T>& items, std::size_t most) {
  std::vector<T> kept;
  kept.reserve(std::min(items.size(), most));
  for (const std::size_t place : spread_places(items.size(), most)) kept.push_back(items[place]);
  return kept;
}

}  // namespace speedmatrix::detail
