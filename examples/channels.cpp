// A pipeline of three stages. Closing a channel ends the loop that reads it.
#include <cstdio>
#include <weft/weft.hpp>

int main() {
  const weft::channel<int> numbers;      // a rendezvous: each send waits for a receiver
  const weft::channel<int> squares(16);  // holds up to 16

  weft::go([numbers] {
    for (int n = 1; n <= 100; ++n) numbers.send(n);
    numbers.close();
  });
  weft::go([numbers, squares] {
    for (const int n : numbers) squares.send(n * n);
    squares.close();
  });

  int sum = 0;
  for (const int square : squares) sum += square;  // a plain thread may use a channel too
  std::printf("the first 100 squares add up to %d\n", sum);
}
