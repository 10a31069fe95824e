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
// the right a packing that sees all the steps needs no move. So `auto` tries the packer first, and then the sweep,
// which moves buffers and cannot fail. placers.h has the methods.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "planner/address/address_map.h"
#include "planner/residency/residency.h"
#include "planner/types/workload.h"

namespace hexfit::placing {

struct Addressed {
  std::vector<Span> spans;  ///< A placer that evicts has more than residency left.
  AddressMap map;
  std::string method;            ///< In plain words.
  std::int64_t moved = 0;        ///< On chip.
  bool chose_evictions = false;  ///< All of them, in place of residency's.
};

/// Never fails. Only the full MILP calls the solver.
[[nodiscard]] Addressed assign_addresses(const Workload& workload, const Residency& residency, const Memory& memory,
                                         const Policy& policy, Solver& solver);

/// Rows gathered by index all count as `weights` in its traffic.
[[nodiscard]] Placement write_placement(const Workload& workload, const Residency& residency,
                                        const Addressed& addressed);

/// Sets the offset of every spill and fill, and returns the size of the spill buffer. `buffer_of` gives the buffer of
/// each stay, and the transfers are by issue step.
std::int64_t assign_spill_offsets(const Workload& workload, const std::vector<std::int32_t>& buffer_of,
                                  std::vector<Transfer>& transfers);

}  // namespace hexfit::placing
