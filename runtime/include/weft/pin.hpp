// Keeps a fiber on its thread, for code that relies on thread-locals.
//
//   weft::pin here;
//   library_begin();
//   auto reply = replies.recv();  // resumes on the same thread
#pragma once

namespace weft {

/// Until it is destroyed, the fiber runs only on this thread. Other fibers still run there while it waits, and if one
/// of them is stuck, no other worker can rescue it. Pins nest.
class pin {
 public:
  [[nodiscard]] pin() noexcept;
  pin(const pin&) = delete;
  pin& operator=(const pin&) = delete;
  ~pin();
};

}  // namespace weft
