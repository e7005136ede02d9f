#include "runtime/src/registrations.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "runtime/src/poller.hpp"

namespace weft::detail {
namespace {

// Moving costs two system calls, so a fiber that was stolen once doesn't drag its descriptor along.
constexpr std::uint8_t waits_before_moving = 3;

auto belongs_to(const scheduler& pool) noexcept {
  return [&pool](const poller* one) { return one && &one->pool() == &pool; };
}

}  // namespace

// Adding a descriptor to an epoll reports whatever is ready already, so a move loses no event.
long registrations::consider_moving(poller& here, int fd, std::uint64_t key, bool others_wait) noexcept try {
  const auto is_local = belongs_to(here.pool());
  if (const auto local = std::ranges::find_if(abroad_, is_local); local != abroad_.end()) {
    std::swap(*local, home_);
    if (!*local) abroad_.erase(local);
    if (home_ == &here) return 0;
  } else if (home_ && others_wait && !is_local(home_)) {
    abroad_.push_back(home_);
    home_ = nullptr;
  }

  const bool reliable = is_local(home_) && !home_->neglected();
  if (reliable && ++waits_away_ < waits_before_moving) return 0;
  if (const long failed = here.add(fd, key)) return reliable ? 0 : failed;
  if (home_) home_->remove(fd);
  home_ = &here;
  waits_away_ = 0;
  return 0;
} catch (const std::bad_alloc&) {
  return -ENOMEM;
}

bool registrations::has_one_in(const scheduler& pool) const noexcept {
  return belongs_to(pool)(home_) || std::ranges::any_of(abroad_, belongs_to(pool));
}

void registrations::remove_all(int fd) noexcept {
  if (home_) home_->remove(fd);
  for (poller* each : abroad_) each->remove(fd);
  *this = {};
}

void registrations::forget_all() noexcept {
  if (home_) home_->forget();
  for (poller* each : abroad_) each->forget();
  *this = {};
}

bool registrations::evict(const scheduler& pool) noexcept {
  if (!belongs_to(pool)(home_)) return std::erase_if(abroad_, belongs_to(pool)) > 0;
  home_ = nullptr;
  return true;
}

}  // namespace weft::detail
