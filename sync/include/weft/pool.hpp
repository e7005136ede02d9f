// Lends out things that are dear to make, such as connections.
//
//   weft::pool<weft::tcp_stream> backends(16, [] { return weft::tcp_stream::connect("10.0.0.7:80"); });
//   auto lease = backends.acquire().value();
//   if (!lease->write_all(request)) lease.discard();
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>
#include <weft/detail/spin_lock.hpp>
#include <weft/result.hpp>
#include <weft/semaphore.hpp>

namespace weft {
namespace detail {

std::ptrdiff_t checked_pool_limit(std::ptrdiff_t limit);

template <class T>
class pool_state {
 public:
  struct item {
    T value;
    item* next_idle = nullptr;
  };

  explicit pool_state(std::ptrdiff_t limit) : places(checked_pool_limit(limit)) {}
  virtual ~pool_state() = default;

  virtual result<std::unique_ptr<item>> make() = 0;

  std::unique_ptr<item> take_idle() noexcept {
    const std::lock_guard guard(lock_);
    return std::unique_ptr<item>(idle_ ? std::exchange(idle_, idle_->next_idle) : nullptr);
  }
  void keep(std::unique_ptr<item> used) noexcept {
    const std::lock_guard guard(lock_);
    used->next_idle = idle_;
    idle_ = used.release();
  }

  semaphore places;

 private:
  spin_lock lock_;
  item* idle_ = nullptr;  // owned, latest first
};

template <class T, class Make>
class pool_with_maker final : public pool_state<T> {
 public:
  pool_with_maker(std::ptrdiff_t limit, Make maker) : pool_state<T>(limit), make_(std::move(maker)) {}
  // Here, because the objects may use what their maker owns.
  ~pool_with_maker() override {
    while (this->take_idle()) continue;
  }

 private:
  using item = pool_state<T>::item;

  result<std::unique_ptr<item>> make() override {
    if constexpr (is_result<std::invoke_result_t<Make&>> && !is_result<T>) {
      return make_().transform(
          [](auto&& made) { return std::unique_ptr<item>(new item{std::forward<decltype(made)>(made)}); });
    } else {
      return std::unique_ptr<item>(new item{make_()});
    }
  }

  Make make_;
};

template <class Made>
struct pooled_type : std::type_identity<Made> {};
template <class T>
struct pooled_type<result<T>> : std::type_identity<T> {};

}  // namespace detail

/// At most `limit` objects exist at once. Waiters are served in order, and each gets the object that came back last.
/// Giving one back never waits and never fails, so no interrupt loses it. A lease may outlive its pool.
template <class T>
class pool {
  using state = detail::pool_state<T>;

 public:
  /// The use of one object. It goes back when this is destroyed or assigned to, on any fiber or thread.
  class lease {
   public:
    lease() noexcept = default;
    /// Leaves the other empty.
    lease(lease&&) noexcept = default;
    /// Gives back what it held.
    lease& operator=(lease&& other) noexcept {
      lease taken(std::move(other));
      release();
      source_ = std::move(taken.source_), place_ = std::move(taken.place_), item_ = std::move(taken.item_);
      return *this;
    }
    ~lease() { release(); }

    /// The object, which must be there.
    T& operator*() const noexcept { return item_->value; }
    /// The same.
    T* operator->() const noexcept { return std::addressof(item_->value); }
    /// Whether it holds one.
    explicit operator bool() const noexcept { return item_ != nullptr; }

    /// Gives it back early.
    void release() noexcept {
      if (item_) source_->keep(std::move(item_));
      discard();
    }
    /// Destroys the object instead, as for a broken connection. That leaves room for a new one.
    void discard() noexcept {
      item_.reset();
      const std::shared_ptr<state> source = std::move(source_);
      place_.release();
    }

   private:
    friend class pool;

    std::shared_ptr<state> source_;
    semaphore::permit place_;
    std::unique_ptr<typename state::item> item_;
  };

  /// `make()` returns a T or a `result<T>`. It runs on the fiber that needs an object, perhaps on several at once, and
  /// may wait. Throws std::invalid_argument unless `limit` is 1 or more.
  template <class Make>
    requires std::is_invocable_v<Make&>
  pool(std::ptrdiff_t limit, Make make)
      : state_(std::make_shared<detail::pool_with_maker<T, Make>>(limit, std::move(make))) {}
  pool(const pool&) = delete;
  pool& operator=(const pool&) = delete;

  /// Waits for an object, or for room to make one. It fails when interrupted, and fails or throws as `make` does.
  [[nodiscard]] result<lease> acquire() { return lend(state_->places.acquire()); }
  /// Fails with errc::would_block if all are lent out.
  [[nodiscard]] result<lease> try_acquire() { return lend(state_->places.try_acquire()); }
  /// How many more leases it could give now.
  std::ptrdiff_t available() const noexcept { return state_->places.available(); }

 private:
  result<lease> lend(result<semaphore::permit> place) {
    if (!place) return place.error();
    lease given;
    given.source_ = state_;
    given.place_ = *std::move(place);
    if ((given.item_ = state_->take_idle())) return given;
    auto made = state_->make();
    if (!made) return made.error();
    given.item_ = *std::move(made);
    return given;
  }

  std::shared_ptr<state> state_;
};

/// It lends what `make` makes.
template <class Make>
pool(std::ptrdiff_t, Make) -> pool<typename detail::pooled_type<std::invoke_result_t<Make&>>::type>;

}  // namespace weft
