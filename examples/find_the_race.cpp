// A simulation finds an ordering bug that threads would show only now and then, and WEFT_SEED replays it.
#include <cstdio>
#include <string>
#include <weft/weft.hpp>

class account {
 public:
  int balance() {
    const std::lock_guard guard(lock_);
    return balance_;
  }

  // The bug: every access is under the lock, but the check and the change are not under the same one.
  bool withdraw(int amount) {
    if (balance() < amount) return false;
    const std::lock_guard guard(lock_);
    balance_ -= amount;
    return true;
  }

 private:
  weft::mutex lock_;
  int balance_ = 100;
};

bool is_never_overdrawn() {
  account shared;
  std::string story;
  weft::task_group customers;
  for (const std::string name : {"card", "cheque", "transfer"})
    customers.go([&, name] {
      const bool paid = shared.withdraw(60);
      story += name + (paid ? " paid, " : " refused, ");
    });
  customers.wait();
  if (shared.balance() < 0) std::printf("%sbalance %d\n", story.c_str(), shared.balance());
  return shared.balance() >= 0;
}

int main() try {
  weft::explore(1000, is_never_overdrawn);
  std::puts("no seed overdrew the account");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
