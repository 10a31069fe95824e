#include "pack/interference.h"

#include <algorithm>

namespace hexfit::pack {
namespace {

ItemLists list_members(const Problem& problem) {
  return {problem.sections(), [&](const auto& add) {
            for (const Piece& piece : problem.pieces) {
              for (int section = piece.first; section < piece.last; ++section) add(section, piece.item);
            }
          }};
}

// A piece meets the members of its first section, and whatever starts in its later ones.
ItemLists list_neighbours(const Problem& problem, const ItemLists& members) {
  const ItemLists starting(problem.sections(), [&](const auto& add) {
    for (const Piece& piece : problem.pieces) add(piece.first, piece.item);
  });
  return {problem.count(), [&](const auto& add) {
            std::vector<int> last_met_by(problem.count(), -1);
            for (const Piece& piece : problem.pieces) {
              last_met_by[piece.item] = piece.item;
              for (int section = piece.first; section < piece.last; ++section) {
                for (const int other : section == piece.first ? members[section] : starting[section]) {
                  if (last_met_by[other] != piece.item) add(piece.item, other);
                  last_met_by[other] = piece.item;
                }
              }
            }
          }};
}

}  // namespace

Interference::Interference(const Problem& problem)
    : members(list_members(problem)), neighbours(list_neighbours(problem, members)) {}

std::int64_t clearance(const Problem& problem, int below, int above) {
  std::int64_t distance = 0;
  for (const Piece& lower : problem.pieces_of(below)) {
    for (const Piece& upper : problem.pieces_of(above)) {
      if (lower.meets(upper)) distance = std::max(distance, lower.top);
    }
  }
  return distance;
}

}  // namespace hexfit::pack
