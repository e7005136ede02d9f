// What things cost on the simulated cores. Change one only to what you have measured. Other code takes no time.
#pragma once

#include <chrono>

namespace cores::cost {

using namespace std::chrono_literals;

inline constexpr std::chrono::nanoseconds  //
    cached_access = 1ns,                   // an atomic load or store, on a line that the core has
    locked_access = 5ns,                   // a read-modify-write, likewise
    line_transfer = 100ns,                 // either, if the line must come from another core
    pause = 27ns,                          // one round of a spin
    clock_reading = 30ns,                  //
    counter_reading = 12ns,                // the cycle counter
    system_call = 300ns,                   //
    socket_call = 3us,                     //
    waking = 2us,                          // what a thread pays to wake or start another
    wake_up_delay = 10us;                  // how much later that one runs, as does one whose time limit has come

}  // namespace cores::cost
