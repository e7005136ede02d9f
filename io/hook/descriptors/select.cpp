#include <sys/time.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "io/hook/base/real_calls.hpp"
#include "io/hook/descriptors/polling.hpp"
#include "runtime/src/base/clock.hpp"
#include "runtime/src/base/text_file.hpp"

namespace weft::detail {

namespace {

// Programs pass their descriptor limit with sets of the usual size. That works because the kernel looks no further
// than its table reaches.
int within_descriptor_table(int count) {
  if (count <= FD_SETSIZE) return count;
  std::ifstream status = open_text("/proc/self/status");
  int table_size = count;
  for (std::string word; status >> word;)
    if (word == "FDSize:") status >> table_size;
  return std::min(count, table_size);
}

/// What was asked, because each look overwrites the caller's sets. Those may be larger than an fd_set.
class select_request {
 public:
  select_request(int count, std::array<fd_set*, 3> sets) : sets_(sets) {
    for (int fd = 0; fd < count; ++fd) {
      int events = 0;
      for (std::size_t kind = 0; kind < sets.size(); ++kind)
        if (sets[kind] && word(kind, fd) & bit(fd)) events |= events_of_kind[kind];
      if (events) wanted_.push_back({fd, static_cast<short>(events), 0});
    }
  }

  std::span<const pollfd> wanted() const noexcept { return wanted_; }

  /// For sets that a look has left empty.
  void restore() const noexcept {
    for (const pollfd& each : wanted_)
      for (std::size_t kind = 0; kind < sets_.size(); ++kind)
        if (each.events & events_of_kind[kind]) word(kind, each.fd) |= bit(each.fd);
  }

 private:
  static constexpr std::array<int, 3> events_of_kind{POLLIN, POLLOUT, POLLPRI};

  static unsigned long bit(int fd) noexcept { return 1UL << fd % NFDBITS; }
  unsigned long& word(std::size_t kind, int fd) const noexcept {
    return reinterpret_cast<unsigned long*>(sets_[kind])[fd / NFDBITS];
  }

  std::array<fd_set*, 3> sets_;
  std::vector<pollfd> wanted_;
};

int select_until(call_site site, int count, std::array<fd_set*, 3> sets, clock::time_point until,
                 const sigset_t* mask) try {
  const int asked = within_descriptor_table(count);
  const auto words = static_cast<std::size_t>(std::max(asked, 0) + NFDBITS - 1) / NFDBITS;
  for (const fd_set* each : sets)
    if (each && !is_readable(reinterpret_cast<const long*>(each), words)) return errno = EFAULT, -1;
  const select_request request(asked, sets);
  const int ready = poll_until(site, request.wanted(), {sets[0] ? sets[0] : sets[1], 0}, until, mask, [&] {
    request.restore();
    return real::pselect(count, sets[0], sets[1], sets[2], &at_once, mask);
  });
  if (ready < 0) request.restore();
  return ready;
} catch (const std::bad_alloc&) {
  return errno = ENOMEM, -1;
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK int select(int count, fd_set* readable, fd_set* writable, fd_set* urgent, timeval* timeout) {
  if (!is_hooked() || (timeout && (timeout->tv_sec < 0 || timeout->tv_usec < 0 || !timerisset(timeout))))
    return real::select(count, readable, writable, urgent, timeout);
  if (!timeout) return select_until(WEFT_SITE, count, {readable, writable, urgent}, never, nullptr);

  const auto until =
      saturating_add(time_after({timeout->tv_sec, 0}), saturate(std::chrono::microseconds(timeout->tv_usec)));
  const int ready = select_until(WEFT_SITE, count, {readable, writable, urgent}, until, nullptr);
  const timespec left = to_timespec(time_until(until));
  *timeout = {left.tv_sec, left.tv_nsec / 1000};
  return ready;
}

WEFT_HOOK int pselect(int count, fd_set* readable, fd_set* writable, fd_set* urgent, const timespec* timeout,
                      const sigset_t* mask) {
  if (!polling_may_wait(timeout)) return real::pselect(count, readable, writable, urgent, timeout, mask);
  return select_until(WEFT_SITE, count, {readable, writable, urgent}, polling_limit(timeout), mask);
}
