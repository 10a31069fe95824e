// Gives every span, a buffer's unbroken time in VTCM, an address. In 4 blocks, where . and ? are free:
//
//     address                                  address
//        3 |  .  .  ?                             3 |  b  b  b
//        2 |  b  b  b                             2 |  a  .  c
//        1 |  a  .  ?   c needs 2 blocks          1 |  a  .  c
//        0 |  a  d  d                             0 |  .  d  d
//          +--------> step                          +--------> step
//
// Placed step by step, on the left, the last step is fragmented: its 2 free blocks are apart, so b or d must move. On
// the right a packing that sees all the steps needs no move. So the packer, backtracking and the full MILP are tried
// first, and the sweep, which moves buffers and cannot fail, last.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "planner/address/address_map.h"
#include "planner/residency/residency.h"
#include "planner/types/workload.h"

namespace hexfit::placing {

struct Addressed {
  Evicted evicted;  ///< The full MILP may have changed what residency chose.
  std::vector<Span> spans;
  AddressMap map;
  std::int64_t moved = 0;  ///< On chip.
  std::string method;      ///< In plain words.
};

/// Never fails. At quick effort it does not call the solver.
[[nodiscard]] Addressed assign_addresses(const Workload& workload, const Residency& residency, const Memory& memory,
                                         Effort effort, Solver& solver);

/// Rows gathered by index all count as `weights` in its traffic.
[[nodiscard]] Placement write_placement(const Workload& workload, const Residency& residency,
                                        const Addressed& addressed);

/// Sets the offset of every spill and fill, and returns the size of the spill buffer. `buffer_of` gives the buffer of
/// each stay, and the transfers are by issue step.
std::int64_t assign_spill_offsets(const Workload& workload, const std::vector<std::int32_t>& buffer_of,
                                  std::vector<Transfer>& transfers);

}  // namespace hexfit::placing
