#pragma once

#include <weft/simulate.hpp>

/// Runs `body` on virtual time, in several orders. A wait that never ends is reported at once.
template <class Body>
void in_simulations(Body body) {
  weft::explore(20, body);
}
