// A chain of fibers, one for each prime, that each strike out its multiples. The group ends them all.
#include <cstdio>
#include <weft/weft.hpp>

using numbers = weft::channel<int>;

void count_from_two(const numbers& out) {
  for (int n = 2; out.send(n); ++n) continue;
}

void strike_out(int prime, const numbers& in, const numbers& out) {
  for (const int n : in)
    if (n % prime != 0) out.send(n);
}

int main() {
  weft::run([] {
    weft::task_group stages;
    numbers candidates;
    stages.go(count_from_two, candidates);
    for (int found = 0; found < 100; ++found) {
      const int prime = candidates.recv().value();
      std::printf("%d ", prime);
      const numbers survivors;
      stages.go(strike_out, prime, candidates, survivors);
      candidates = survivors;
    }
    std::puts("");
  });
}
